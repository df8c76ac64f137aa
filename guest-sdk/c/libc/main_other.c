/* Linked when main has a third parameter, or returns nothing. `wasq cc` adapts the call to it. */
extern char **environ;
int program_main(int argc, char **argv, char **envp) __asm__("main");

int __main_argc_argv(int argc, char **argv) { return program_main(argc, argv, environ); }
