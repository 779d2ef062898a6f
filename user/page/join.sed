# Makes modules one script. Each must come after those it imports, and top-level names must differ.
/^import .*;$/d
s/^export //
