/* Services from command lines. */
#include "tracker/services.h"
#include "unit.h"

#include <libsym/kit/vector.h>
#include <string.h>

static void check(bool (*parse)(FILE *, char *), const char *line, const char *expected)
{
    char words[256], name[SERVICE_NAME_SIZE];
    size_t length = strlen(line);
    for (size_t i = 0; i <= length; i++)
        words[i] = (char)(line[i] == ' ' ? '\0' : line[i]);
    FILE *stream = fmemopen(words, length + 1, "r");
    assert_non_null(stream);
    bool found = parse(stream, name);
    fclose(stream);
    if (strcmp(found ? name : "", expected) != 0)
        fail_msg("'%s' gave '%s', not '%s'", line, found ? name : "", expected);
}

TEST(a_service_is_called_after_what_its_launcher_runs)
{
    static const char *const cases[][2] = {
        {"python3 shop.py --password secret", "shop"},
        {"/opt/bin/python3.13t -u -X dev -Wignore /srv/billing/worker.py", "worker"},
        {"python3 -um http.server 80", "http.server"},
        {"python -mcelery secret", "celery"},
        {"python3 /srv/shop/__main__.py", "shop"},
        {"python3 /srv/shop/", "shop"},
        {"/usr/bin/python3 /usr/bin/gunicorn shop:app", "gunicorn"},
        {"python3 -- shop.py", "shop"},
        {"java -Xmx1g -Dpassword=secret -jar /srv/shop-1.4.2-SNAPSHOT.jar secret", "shop"},
        {"java -jar tier-2.war", "tier-2"},
        {"java -cp a.jar:b.jar --enable-preview com.acme.Billing secret", "com.acme.Billing"},
        {"java --add-opens java.base/java.io=ALL-UNNAMED -p mods -m acme/acme.Main", "acme.Main"},
        {"java --module=acme.shop", "acme.shop"},
        {"java --source 17 Tool.java", "Tool"},
        {"java @options -jar shop.jar", "shop"},
        {"dotnet /app/Acme.Shop.dll secret", "Acme.Shop"},
        {"dotnet exec --depsfile a.json Shop.dll", "Shop"},
        {"node -r tracing.js --max-old-space-size=99 --inspect api.mjs secret", "api"},
        {"node /usr/bin/next start", "next"},
        {"ruby3.1 -W0 -I lib -rjson bin/rails server", "rails"},
        {"php8.2 -d key=secret -f queue.php", "queue"},
        {"perl -MData::Dumper -w report.pl", "report"},
    };
    for (size_t i = 0; i < SYM_COUNT(cases); i++)
        check(service_of_command_line, cases[i][0], cases[i][1]);
}

TEST(a_word_that_may_be_an_argument_is_never_taken)
{
    static const char *const lines[] = {
        "python3 -c secret secret.py",
        "python3 -Icsecret secret.py",
        "python3 - secret",
        "python3 /dev/fd/63 secret",
        "python3 -X",
        "python3",
        "pythonista secret",
        "java @options secret",
        "java -Dpassword=secret",
        "dotnet nuget push secret secret.dll",
        "node --eval=secret secret.js",
        "node -pe secret",
        "node --new-option secret api.js",
        "ruby -ne secret",
        "php -r secret",
        "perl -le secret",
        "mysql -p secret",
        "",
    };
    for (size_t i = 0; i < SYM_COUNT(lines); i++)
        check(service_of_command_line, lines[i], "");
}

TEST(only_one_variable_is_taken_from_the_environment)
{
    check(service_of_environment, "A=secret OTEL_SERVICE_NAME=shop B=secret", "shop");
    check(service_of_environment, "NO_OTEL_SERVICE_NAME=secret OTEL_SERVICE_NAME=", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_service_is_called_after_what_its_launcher_runs),
        cmocka_unit_test(a_word_that_may_be_an_argument_is_never_taken),
        cmocka_unit_test(only_one_variable_is_taken_from_the_environment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
