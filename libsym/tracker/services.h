/* What people call a process that an interpreter or a virtual machine runs. */
#ifndef TRACKER_SERVICES_H
#define TRACKER_SERVICES_H

#include <stdbool.h>
#include <stdio.h>

#define SERVICE_NAME_SIZE 128

/* From /proc/PID/cmdline: the script, module, jar, main class or assembly. False if there is none,
 * or if the word could be an argument, which may be a secret. */
bool service_of_command_line(FILE *words, char name[static SERVICE_NAME_SIZE]);

/* From /proc/PID/environ: the name that OpenTelemetry's tracers are given. */
bool service_of_environment(FILE *variables, char name[static SERVICE_NAME_SIZE]);

#endif
