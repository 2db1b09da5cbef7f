/* What logs, mail and Markdown put before each line. */
#ifndef SYMTOOL_FORMATS_TEXT_PREFIXES_H
#define SYMTOOL_FORMATS_TEXT_PREFIXES_H

/* The line as its program printed it: after the prefixes of journald, syslog, dmesg, Docker,
 * Kubernetes and logcat, and `>` quoting. Its own indentation stays. */
const char *prefixes_skip(const char *text);

#endif
