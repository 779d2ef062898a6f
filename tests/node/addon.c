/* An addon whose relay(f) calls f. Node-API is stable, so these few declarations stand for it. */
#include <stddef.h>

int napi_get_cb_info(void *env, void *call, size_t *count, void **arguments, void **self,
                     void **data);
int napi_call_function(void *env, void *self, void *function, size_t count, void *const *arguments,
                       void **result);
int napi_create_function(void *env, const char *name, size_t length, void *(*body)(void *, void *),
                         void *data, void **result);
int napi_set_named_property(void *env, void *object, const char *name, void *value);
void *napi_register_module_v1(void *env, void *exports);

static void *addon_relay(void *env, void *call)
{
    void *function, *self, *result = NULL;
    size_t count = 1;

    if (napi_get_cb_info(env, call, &count, &function, &self, NULL) == 0)
        napi_call_function(env, self, function, 0, NULL, &result);
    return result;
}

void *napi_register_module_v1(void *env, void *exports)
{
    void *function;

    if (napi_create_function(env, "relay", sizeof("relay") - 1, addon_relay, NULL, &function) == 0)
        napi_set_named_property(env, exports, "relay", function);
    return exports;
}
