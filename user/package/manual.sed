# Makes docs/commands.md the source of the manual page. Run with -E and -z.

# Headings go up a level, and the title gives way to the sections that a manual page starts with.
s/\n## ([^\n]*)/\n# \U\1/g
s/\n### /\n## /g
s/^[^\n]*/# NAME\n\ndwell - show where every thread's wall-clock time went\n\n# SYNOPSIS\n\n**dwell** *command* [*option*]...\n\n# DESCRIPTION/

# A terminal is too narrow for tables, so each row becomes a definition.
s/\n\|[^\n]*\n\|---[^\n]*//g
s/\n\| ([^\n]*) \| ([^\n]*) \|/\n\n\1\n: \2/g
