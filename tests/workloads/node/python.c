/* An addon that runs Python as it is loaded, and never returns. */
void Py_Initialize(void);
int PyRun_SimpleString(const char *command);

__attribute__((constructor)) static void run(void)
{
    Py_Initialize();
    PyRun_SimpleString("def spin():\n"
                       "    print('READY', flush=True)\n"
                       "    while True: pass\n"
                       "spin()\n");
}
