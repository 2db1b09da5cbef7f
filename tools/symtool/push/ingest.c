/* libcurl brings in some thirty libraries, so it is opened only when there is something to push. */
#include "push/ingest.h"

#include "cli/linkage.h"
#include "cli/messages.h"
#include "cli/secret.h"
#include "cli/writer.h"
#include "push/otlp.h"

#define CURL_DISABLE_TYPECHECK /* whose macros would hide the functions' names */
#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <libsym/kit/clock.h>
#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>
#include <libsym/sym.h>
#include <unistd.h>

#define CONNECT_SECONDS 10L
#define REQUEST_SECONDS 30L
#define OTLP_PATH "/v1development/profiles"
#define PROTOBUF "application/x-protobuf"
#define FIELD(name) offsetof(struct push_options, name)

const struct option_spec push_option_specs[] = {
    {0, "push", "URL", OPTION_STRING, FIELD(url), "send each interval to this Grafana Pyroscope"},
    {0, "push-otlp", "URL", OPTION_STRING, FIELD(otlp_url),
     "or to this receiver of OpenTelemetry profiles, over HTTP"},
    {0, "push-user", "NAME", OPTION_STRING, FIELD(user), "with basic authentication as NAME"},
    {0, "push-password-file", "FILE", OPTION_STRING, FIELD(password_file),
     "and the password in FILE"},
    {0, "push-token-file", "FILE", OPTION_STRING, FIELD(token_file),
     "or with the bearer token in FILE"},
    {0, "push-tenant", "ID", OPTION_STRING, FIELD(tenant), "send this X-Scope-OrgID"},
    {0, "push-ca-file", "FILE", OPTION_STRING, FIELD(ca_file),
     "trust these certificates, not the system's"},
    {0},
};

#define FUNCTIONS(X)                                                                               \
    X(easy_init)                                                                                   \
    X(easy_cleanup)                                                                                \
    X(easy_setopt)                                                                                 \
    X(easy_perform)                                                                                \
    X(easy_getinfo)                                                                                \
    X(easy_escape)                                                                                 \
    X(easy_strerror)                                                                               \
    X(slist_append)                                                                                \
    X(slist_free_all)                                                                              \
    X(free)

struct ingest {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    struct {
        FUNCTIONS(DECLARE)
    } curl;
    const struct push_options *options;
    _Atomic uint64_t *deadline_ns;
    CURL *handle;
    struct curl_slist *headers;
    char error[CURL_ERROR_SIZE];
    char answer_chars[64 << 10];
    struct sym_text answer;
};

#define SET(ingest, option, value)                                                                 \
    ((ingest)->curl.easy_setopt((ingest)->handle, CURLOPT_##option, value) == CURLE_OK)

/* Returns NULL, or what is wrong with it. It is never quoted, as it may hold a password. */
static const char *check_url(const char *url)
{
    if (!sym_starts_with(url, "http://") && !sym_starts_with(url, "https://"))
        return "give a URL to push to that begins with http:// or https://";
    const char *host = strstr(url, "//") + 2;
    if (memchr(host, '@', strcspn(host, "/")))
        return "anyone can read a password in a URL; give --push-user and --push-password-file";
    if (!strcspn(host, "/:") || strpbrk(url, "?#") || !is_visible_ascii(url))
        return "give the server's URL with no query, as in --push http://pyroscope:4040 or "
               "--push-otlp http://collector:4318";
    return NULL;
}

static const char *check_options(const struct push_options *options)
{
    if (options->url && options->otlp_url)
        return "give --push or --push-otlp, not both";
    if (!options->user != !options->password_file)
        return "--push-user and --push-password-file go together";
    if (options->user && options->token_file)
        return "give --push-user or --push-token-file, not both";
    if (options->user && strchr(options->user, ':'))
        return "--push-user takes a name with no colon; the password goes in --push-password-file";
    if (options->tenant && !is_visible_ascii(options->tenant))
        return "--push-tenant takes ASCII characters with no spaces";
    return check_url(push_url(options));
}

static size_t take_answer(char *bytes, size_t size, size_t count, void *user)
{
    sym_text_add_bytes(user, bytes, size * count);
    return size * count;
}

static int is_past_deadline(void *user, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)a, (void)b, (void)c, (void)d;
    return sym_now_ns() > *((struct ingest *)user)->deadline_ns;
}

static bool add_header(struct ingest *ingest, const char *name, const char *value)
{
    char line[SECRET_SIZE + 64];
    snprintf(line, sizeof line, "%s%s", name, value);
    struct curl_slist *longer = ingest->curl.slist_append(ingest->headers, line);
    ingest->headers = longer ? longer : ingest->headers;
    return longer;
}

/* The secret is read for each request, so that it can be replaced while symtool runs. */
static bool set_headers(struct ingest *ingest, struct ingest_reply *reply)
{
    const struct push_options *options = ingest->options;
    const char *path = options->user ? options->password_file : options->token_file;
    char secret[SECRET_SIZE];
    const char *problem = path ? secret_read(path, secret) : NULL;
    if (!problem && options->token_file && !is_visible_ascii(secret))
        problem = "a token is ASCII characters with no spaces";
    if (problem) {
        snprintf(reply->problem, sizeof reply->problem, "cannot use %s: %s", path, problem);
        return false;
    }
    ingest->curl.slist_free_all(ingest->headers);
    ingest->headers = NULL;
    snprintf(reply->problem, sizeof reply->problem, "out of memory");
    return add_header(ingest, "Content-Type: ",
                      options->otlp_url ? PROTOBUF : "application/octet-stream") &&
           (!options->otlp_url || add_header(ingest, "Content-Encoding: ", "gzip")) &&
           add_header(ingest, "Expect:", "") &&
           add_header(ingest, "User-Agent: symtool/", sym_version()) &&
           (!options->tenant || add_header(ingest, "X-Scope-OrgID: ", options->tenant)) &&
           (!options->token_file || add_header(ingest, "Authorization: Bearer ", secret)) &&
           (!options->user ||
            (SET(ingest, USERNAME, options->user) && SET(ingest, PASSWORD, secret))) &&
           SET(ingest, HTTPHEADER, ingest->headers);
}

static bool load_library(struct ingest *ingest)
{
    void *library = linkage_open("libcurl.so.4");
#define LOAD(name)                                                                                 \
    &&(ingest->curl.name = (__typeof__(ingest->curl.name))dlsym(library, "curl_" #name))
    return library FUNCTIONS(LOAD);
}

/* Redirections are not followed: they could lead the secret elsewhere. */
static int prepare(struct ingest *ingest)
{
    const char *ca_file = ingest->options->ca_file;
    struct ingest_reply reply;
    if (ca_file && access(ca_file, R_OK))
        return message_error("cannot read %s: %s; check --push-ca-file", ca_file, strerror(errno));
    if (!load_library(ingest))
        return message_error("cannot push: %s", LINKAGE_PROBLEM("libcurl4"));
    ingest->handle = ingest->curl.easy_init();
    if (!ingest->handle || !SET(ingest, NOSIGNAL, 1L) || !SET(ingest, ERRORBUFFER, ingest->error) ||
        !SET(ingest, CONNECTTIMEOUT, CONNECT_SECONDS) || !SET(ingest, TIMEOUT, REQUEST_SECONDS) ||
        !SET(ingest, WRITEFUNCTION, take_answer) || !SET(ingest, WRITEDATA, &ingest->answer) ||
        !SET(ingest, XFERINFOFUNCTION, is_past_deadline) || !SET(ingest, XFERINFODATA, ingest) ||
        !SET(ingest, NOPROGRESS, 0L) ||
        (ca_file && (!SET(ingest, CAINFO, ca_file) || !SET(ingest, CAPATH, (char *)NULL))))
        return message_error("cannot push: libcurl did not start");
    return set_headers(ingest, &reply) ? STATUS_OK : message_error("%s", reply.problem);
}

int ingest_create(const struct command *command, const struct push_options *options,
                  _Atomic uint64_t *deadline_ns, struct ingest **ingest)
{
    const char *problem = check_options(options);
    if (problem)
        return message_usage(command, "%s", problem);
    struct ingest *made = malloc(sizeof *made);
    if (!made)
        return message_out_of_memory();
    *made = (struct ingest){.options = options, .deadline_ns = deadline_ns};
    int status = prepare(made);
    if (status)
        ingest_destroy(made);
    else
        *ingest = made;
    return status;
}

void ingest_destroy(struct ingest *ingest)
{
    if (ingest && ingest->handle) {
        ingest->curl.easy_cleanup(ingest->handle);
        ingest->curl.slist_free_all(ingest->headers);
    }
    free(ingest);
}

/* Adds the path, unless the URL has it already. */
static void write_endpoint(struct writer *url, const char *given, const char *path)
{
    write_string(url, given);
    while (url->length && url->bytes[url->length - 1] == '/')
        url->length--;
    size_t tail = strlen(path);
    if (url->length <= tail || memcmp(url->bytes + url->length - tail, path, tail) != 0 ||
        url->bytes[url->length - tail - 1] == '/')
        write_string(url, path);
}

static bool set_request(struct ingest *ingest, const struct ingest_request *request)
{
    const struct push_options *options = ingest->options;
    char *name = ingest->curl.easy_escape(ingest->handle, request->name, 0);
    if (!name)
        return false;
    struct writer url = {0};
    write_endpoint(&url, push_url(options), options->otlp_url ? OTLP_PATH : "/ingest");
    if (!options->otlp_url)
        write_format(&url,
                     "?name=%s&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=symtool",
                     name, request->from_ms / 1000, (request->until_ms + 999) / 1000);
    write_char(&url, '\0');
    bool done = !url.error && SET(ingest, URL, url.bytes) &&
                SET(ingest, POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size) &&
                SET(ingest, POSTFIELDS, request->body);
    writer_free(&url);
    ingest->curl.free(name);
    return done;
}

/* Pyroscope answers 422 to whatever goes wrong behind its handler, and only the text tells a bad
 * profile from a passing fault. The first phrase here that the text holds decides. The JSON's own
 * "code" says nothing, and is not followed by a colon. */
static const struct {
    const char *phrase;
    enum verdict verdict;
} phrases[] = {
    {"exceeds the size limit", VERDICT_TOO_LARGE},
    {"exceeds the samples count limit", VERDICT_TOO_LARGE},
    {"larger than", VERDICT_TOO_LARGE},
    {"active series limit", VERDICT_REFUSED}, /* and the profile's older series were taken */
    {"invalid_argument:", VERDICT_REFUSED},
    {"code = InvalidArgument", VERDICT_REFUSED},
    {"resource_exhausted:", VERDICT_LIMITED},
    {"unavailable:", VERDICT_ABSENT},
    {"code = Unavailable", VERDICT_ABSENT},
    {"deadline_exceeded:", VERDICT_FAILED},
    {"canceled:", VERDICT_FAILED},
    {"aborted:", VERDICT_FAILED},
    {"internal:", VERDICT_FAILED},
    {"unknown:", VERDICT_FAILED},
    {"rpc error:", VERDICT_FAILED},
    {"context deadline exceeded", VERDICT_FAILED},
    {"context canceled", VERDICT_FAILED},
};

static enum verdict judge(long status, const char *answer)
{
    if (status >= 200 && status < 300)
        return VERDICT_TAKEN;
    for (size_t i = 0; (status == 400 || status == 422 || status == 429) && i < SYM_COUNT(phrases);
         i++)
        if (strstr(answer, phrases[i].phrase))
            return phrases[i].verdict;
    switch (status) {
    case 400:
    case 415:
    case 422:
        return VERDICT_REFUSED;
    case 413:
        return VERDICT_TOO_LARGE;
    case 429:
        return VERDICT_LIMITED;
    case 502:
    case 503:
    case 504:
        return VERDICT_ABSENT;
    default:
        return status < 400 || status == 401 || status == 404 ? VERDICT_UNREACHABLE
                                                              : VERDICT_FAILED;
    }
}

struct ingest_reply ingest_send(struct ingest *ingest, const struct ingest_request *request)
{
    struct ingest_reply reply = {VERDICT_UNREACHABLE};
    if (!set_headers(ingest, &reply) || !set_request(ingest, request))
        return reply;
    ingest->error[0] = '\0';
    ingest->answer = sym_text_in(ingest->answer_chars, sizeof ingest->answer_chars);
    CURLcode code = ingest->curl.easy_perform(ingest->handle);
    if (code) {
        curl_off_t sent = 0;
        ingest->curl.easy_getinfo(ingest->handle, CURLINFO_SIZE_UPLOAD_T, &sent);
        reply.verdict = sent ? VERDICT_FAILED : VERDICT_UNREACHABLE;
        snprintf(reply.problem, sizeof reply.problem, "%s",
                 *ingest->error ? ingest->error : ingest->curl.easy_strerror(code));
        return reply;
    }
    long status = 0;
    curl_off_t seconds = 0;
    ingest->curl.easy_getinfo(ingest->handle, CURLINFO_RESPONSE_CODE, &status);
    ingest->curl.easy_getinfo(ingest->handle, CURLINFO_RETRY_AFTER, &seconds);
    const char *answer = ingest->answer.chars, *type = NULL;
    ingest->curl.easy_getinfo(ingest->handle, CURLINFO_CONTENT_TYPE, &type);
    bool is_success = status >= 200 && status < 300, is_otlp = ingest->options->otlp_url;
    if (is_otlp && is_success && type && sym_starts_with(type, "text/html")) {
        snprintf(reply.problem, sizeof reply.problem,
                 "the answer is a web page; check --push-otlp");
        return reply;
    }
    if (is_otlp && (is_success || (type && sym_starts_with(type, PROTOBUF))))
        reply.was_heard = otlp_read_answer(&ingest->answer, is_success);
    size_t length = strcspn(answer, "\r\n");
    reply.verdict = reply.was_heard ? VERDICT_REFUSED : judge(status, answer);
    reply.retry_after_seconds = (uint64_t)SYM_MAX(seconds, 0);
    reply.problem[0] = '\0';
    if (reply.verdict != VERDICT_TAKEN || (is_otlp && length))
        snprintf(reply.problem, sizeof reply.problem, "HTTP status %ld%s%.*s", status,
                 length ? ": " : "", (int)length, answer);
    return reply;
}
