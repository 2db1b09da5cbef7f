#include "serials.h"

#include <libsym/kit/text.h>
#include <libsym/kit/vector.h>

#define COUNT "0123456789"
#define HASH COUNT "abcdef"
#define RANDOM COUNT "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* A serial follows its marker, and ends the word. A marker's first dot also matches at the start.
 */
struct serial {
    const char *marker, *alphabet;
};

static const struct serial of_classes[] = {
    /* The JDK */
    {".GeneratedMethodAccessor", COUNT},
    {".GeneratedConstructorAccessor", COUNT},
    {".GeneratedSerializationConstructorAccessor", COUNT},
    {".$Proxy", COUNT},
    {".jdk.proxy", COUNT},
    {".jdk.MHProxy", COUNT},
    {".LambdaForm$MH", COUNT},
    {".LambdaForm$DMH", COUNT},
    {".LambdaForm$BMH", COUNT},
    {".Script$Recompilation$", COUNT},
    /* cglib, in Spring and Guice too */
    {"CGLIB$$", HASH},
    {"ByGuice$$", HASH},
    /* Byte Buddy, in Hibernate and Mockito too */
    {"$ByteBuddy$", RANDOM},
    {"$auxiliary$", RANDOM},
    {"$HibernateProxy$", RANDOM},
    {"$HibernateBasicProxy$", RANDOM},
    {"$MockitoMock$", RANDOM},
    /* Javassist */
    {"_$$_javassist_", COUNT},
    {"_$$_jvst", HASH "_"},
    /* Clojure */
    {"$eval", COUNT},
    {"$fn__", COUNT},
    {"$reify__", COUNT},
};

static const struct serial of_methods[] = {{"$original$", RANDOM}, {"$accessor$", RANDOM}};

static void cut_serial(char *name, char *serial, const char *alphabet)
{
    char *end = serial + strspn(serial, alphabet);
    if (end == serial || (*end && !strchr(".$", *end)))
        return;
    while (serial > name && strchr("$_", serial[-1]))
        serial--;
    memmove(serial, end, strlen(end) + 1);
}

static void cut_all(char *name, const struct serial *serials, size_t count)
{
    for (const struct serial *serial = serials; serial < serials + count; serial++) {
        size_t length = strlen(serial->marker);
        if (serial->marker[0] == '.' && sym_starts_with(name, serial->marker + 1))
            cut_serial(name, name + length - 1, serial->alphabet);
        for (char *at = name; *at && (at = strstr(at, serial->marker)); at += *at != '\0')
            cut_serial(at + 1, at + length, serial->alphabet);
    }
}

void serials_cut_from_class(char *name)
{
    cut_all(name, of_classes, SYM_COUNT(of_classes));
}

void serials_cut_from_method(char *name)
{
    cut_all(name, of_methods, SYM_COUNT(of_methods));
}
