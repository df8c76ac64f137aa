/* C as old course material has it: no headers, no types, and a main that returns nothing. */
twice(n) { return 2 * n; }

double half(x)
double x;
{ return x / 2; }

void main(argc, argv)
int argc;
char **argv;
{
    int now = time(0);
    char *text = malloc(8);
    strcpy(text, argv[1]); /* NOLINT: as old code does */
    printf("%d %g %d %s %d\n", twice(argc), half(3.0), now != 0, text, later(4));
}

later(n) { return n + 1; }
