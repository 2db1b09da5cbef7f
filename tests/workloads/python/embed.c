/* Runs a Python script from a C program. Usage: embed SCRIPT */
int Py_BytesMain(int argc, char **argv);

/* Naming these gives the program copies of its own, which the library then uses too. */
extern char PyCode_Type[], PyUnicode_Type[], PyBytes_Type[];
static volatile char sink;

__attribute__((noinline)) static int host_program(int argc, char **argv)
{
    sink = (char)(PyCode_Type[0] + PyUnicode_Type[0] + PyBytes_Type[0]);
    int status = Py_BytesMain(argc, argv);
    sink = 0;
    return status;
}

int main(int argc, char **argv)
{
    return host_program(argc, argv);
}
