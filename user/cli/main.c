/* Picks the command. */
#include "cli/cli.h"
#include "cli/command_line.h"
#include "cli/help.h"

#include <fcntl.h>
#include <string.h>

/* Or the next file opened would take its number, and with it whatever is printed there. */
static void reserve_closed_streams(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) != fd)
            exit(EXIT_FAILURE);
}

static int run(const struct command *command, int argc, char **argv)
{
    CLEANUP(arguments_free) struct arguments arguments = {0};
    int status = command_line_parse(command, argc, argv, &arguments);

    if (status)
        return status;
    if (arguments.help) {
        help_print_command(command);
        return EXIT_SUCCESS;
    }
    cli_set_quiet(arguments.quiet);
    cli_route_libbpf();
    return command->run(&arguments);
}

static bool is_one_of(const char *word, const char *const *words)
{
    while (*words && strcmp(word, *words) != 0)
        words++;
    return *words;
}

int main(int argc, char **argv)
{
    reserve_closed_streams();
    if (argc < 2) {
        help_print_overview(stderr);
        return EXIT_USAGE;
    }
    const char *word = argv[1];
    const struct command *command = command_named(word);

    if (command)
        return run(command, argc - 1, argv + 1);
    if (is_one_of(word, (const char *[]){"--version", "-V", NULL}))
        puts("dwell " DWELL_VERSION);
    else if (strcmp(word, "--complete") == 0)
        help_print_completions(argc - 2, argv + 2);
    else if (strcmp(word, "--reference") == 0)
        help_print_reference();
    else if (!is_one_of(word, (const char *[]){"--help", "-h", "help", NULL}))
        return cli_usage("", "unknown command '%s'", word);
    else if (argc > 2 && command_named(argv[2]))
        help_print_command(command_named(argv[2]));
    else
        help_print_overview(stdout);
    return EXIT_SUCCESS;
}
