/* A web page that the operator visits can send requests to this port, and can make its own host
 * name lead here. The first carries a foreign Origin, and the second a foreign Host. */
#include "serve/guard.h"

#include "cli/messages.h"
#include "serve/token.h"

#include <arpa/inet.h>
#include <errno.h>
#include <libsym/kit/text.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#define DEFAULT_ADDRESS "127.0.0.1:9504"
#define HOST_SIZE 256
#define WAITING_CONNECTIONS 64
#define FIELD(name) offsetof(struct guard_options, name)

const struct option_spec guard_option_specs[] = {
    {0, "listen", "ADDRESS:PORT", OPTION_STRING, FIELD(listen),
     "serve the page there (default: " DEFAULT_ADDRESS ")"},
    {0, "token-file", "FILE", OPTION_STRING, FIELD(token_file),
     "use this token, not DIR/token; needed off loopback"},
    {0, "allow-host", "NAME", OPTION_STRINGS, FIELD(hosts),
     "answer to this host name too; may be repeated"},
    {0},
};

/* Splits "name:80" or "[::1]:80". The port is -1 if there is none. */
static bool split_authority(const char *text, char host[static HOST_SIZE], long *port)
{
    bool bracketed = *text == '[';
    size_t length = strcspn(text + bracketed, bracketed ? "]" : ":");
    const char *rest = text + bracketed + length;
    if (length >= HOST_SIZE || (bracketed && *rest++ != ']'))
        return false;
    snprintf(host, HOST_SIZE, "%.*s", (int)length, text + bracketed);
    *port = *rest ? strtol(rest + 1, NULL, 10) : -1;
    return !*rest ||
           (*rest == ':' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")] && *port <= 65535);
}

enum address_kind { NOT_AN_ADDRESS, LOOPBACK_ADDRESS, OTHER_ADDRESS };

static enum address_kind classify(const char *host)
{
    struct in_addr v4;
    struct in6_addr v6;
    if (!strcasecmp(host, "localhost"))
        return LOOPBACK_ADDRESS;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET ? LOOPBACK_ADDRESS : OTHER_ADDRESS;
    if (inet_pton(AF_INET6, host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6) ? LOOPBACK_ADDRESS : OTHER_ADDRESS;
    return NOT_AN_ADDRESS;
}

static bool parse_address(struct guard *guard, const char *text)
{
    char host[HOST_SIZE];
    long port;
    if (!split_authority(text, host, &port) || port < 0 || !classify(host))
        return false;
    guard->is_loopback = classify(host) == LOOPBACK_ADDRESS;
    if (strchr(host, ':')) {
        guard->address.v6 = (struct sockaddr_in6){AF_INET6, htons((uint16_t)port)};
        return inet_pton(AF_INET6, host, &guard->address.v6.sin6_addr);
    }
    guard->address.v4 = (struct sockaddr_in){AF_INET, htons((uint16_t)port)};
    return inet_pton(AF_INET, strcasecmp(host, "localhost") ? host : "127.0.0.1",
                     &guard->address.v4.sin_addr);
}

static const char *address_text(const struct guard *guard)
{
    return guard->options->listen ? guard->options->listen : DEFAULT_ADDRESS;
}

int guard_init(struct guard *guard, const struct command *command,
               const struct guard_options *options)
{
    *guard = (struct guard){.options = options};
    if (!parse_address(guard, address_text(guard)))
        return message_usage(command,
                             "--listen takes an IP address and a port, such as " DEFAULT_ADDRESS
                             " or [::1]:9504, not '%s'",
                             address_text(guard));
    for (size_t i = 0; i < options->hosts.count; i++)
        if (strpbrk(options->hosts.items[i], ":/*"))
            return message_usage(command, "--allow-host takes a host name alone, not '%s'",
                                 options->hosts.items[i]);
    if (options->token_file)
        return token_read(options->token_file, guard->token);
    if (!guard->is_loopback)
        return message_usage(command, "other machines can reach %s, so it needs --token-file",
                             address_text(guard));
    return STATUS_OK;
}

int guard_listen(struct guard *guard)
{
    struct sockaddr *address = &guard->address.any;
    bool is_v6 = address->sa_family == AF_INET6;
    socklen_t size = is_v6 ? sizeof guard->address.v6 : sizeof guard->address.v4;
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(fd, address, size) || listen(fd, WAITING_CONNECTIONS) ||
        getsockname(fd, address, &size)) {
        message_error("cannot listen on %s: %s; give another --listen", address_text(guard),
                      strerror(errno));
        if (fd >= 0)
            close(fd);
        return -1;
    }
    char host[INET6_ADDRSTRLEN];
    if (is_v6)
        snprintf(guard->url, sizeof guard->url, "http://[%s]:%u/",
                 inet_ntop(AF_INET6, &guard->address.v6.sin6_addr, host, sizeof host),
                 ntohs(guard->address.v6.sin6_port));
    else
        snprintf(guard->url, sizeof guard->url, "http://%s:%u/",
                 inet_ntop(AF_INET, &guard->address.v4.sin_addr, host, sizeof host),
                 ntohs(guard->address.v4.sin_port));
    return fd;
}

static bool was_allowed(const struct guard *guard, const char *name)
{
    for (size_t i = 0; i < guard->options->hosts.count; i++)
        if (!strcasecmp(name, guard->options->hosts.items[i]))
            return true;
    return false;
}

/* The port may be any, as it is through a tunnel. */
bool guard_knows_host(const struct guard *guard, const char *host)
{
    char name[HOST_SIZE];
    long port;
    struct utsname system;
    if (!host || !split_authority(host, name, &port))
        return false;
    if (classify(name) == LOOPBACK_ADDRESS || was_allowed(guard, name))
        return true;
    return !guard->is_loopback &&
           (classify(name) || (!uname(&system) && !strcasecmp(name, system.nodename)));
}

/* A proxy may have put its own Host in place of the browser's, and have ended TLS. */
bool guard_accepts_origin(const struct guard *guard, const char *origin, const char *host)
{
    if (!origin)
        return true;
    if (!sym_starts_with(origin, "http://") && !sym_starts_with(origin, "https://"))
        return false;
    const char *authority = strstr(origin, "//") + 2;
    char name[HOST_SIZE];
    long port;
    return (host && !strcasecmp(authority, host)) ||
           (split_authority(authority, name, &port) && port < 0 && was_allowed(guard, name));
}

/* Takes as long wherever the first difference lies. */
bool guard_accepts_authorization(const struct guard *guard, const char *authorization)
{
    static const char scheme[] = "Bearer ";
    size_t length = strlen(guard->token);
    if (!length || !authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return false;
    const char *offered = authorization + strlen(scheme);
    size_t offered_length = strlen(offered);
    volatile size_t difference = offered_length ^ length;
    for (size_t i = 0; i < offered_length; i++)
        difference |= (unsigned char)(offered[i] ^ guard->token[i % length]);
    return !difference;
}
