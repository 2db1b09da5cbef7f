/* relay(callback) calls the callback, and relay() spins. Both use the frame pointer's register. */
#include <stddef.h>

typedef void *handle;
int napi_get_cb_info(handle env, handle info, size_t *count, handle *arguments, handle *self,
                     void **data);
int napi_call_function(handle env, handle self, handle function, size_t count,
                       const handle *arguments, handle *result);
int napi_create_function(handle env, const char *name, size_t length,
                         handle (*call)(handle, handle), void *data, handle *result);
int napi_set_named_property(handle env, handle object, const char *name, handle value);
handle napi_register_module_v1(handle env, handle exports);

static handle relay(handle env, handle info)
{
    size_t count = 1;
    handle callback, self, result = NULL;
    napi_get_cb_info(env, info, &count, &callback, &self, NULL);
    __asm__ volatile("mov $7, %%ebp" : : : "rbp");
    if (count)
        napi_call_function(env, self, callback, 0, NULL, &result);
    for (volatile int i = 0; !count && i < 100000; i++)
        continue;
    return result;
}

handle napi_register_module_v1(handle env, handle exports)
{
    handle function;
    napi_create_function(env, "relay", 5, relay, NULL, &function);
    napi_set_named_property(env, exports, "relay", function);
    return exports;
}
