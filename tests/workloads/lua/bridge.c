/* A Lua module whose functions call back into Lua. */
#include <lua5.4/lauxlib.h>
#include <stdio.h>

int luaopen_bridge(lua_State *state);

static int bridge_outer(lua_State *state)
{
    lua_call(state, 0, 0);
    return 0;
}

static int bridge_inner(lua_State *state)
{
    lua_call(state, 0, 1);
    return 1;
}

static int bridge_wait(lua_State *state, int status, lua_KContext context)
{
    (void)status;
    (void)context;
    luaL_traceback(state, state, "STATE", 0);
    printf("%s\nREADY\n", lua_tostring(state, -1));
    fflush(stdout);
    return getchar() == EOF;
}

static int bridge_yield_then_wait(lua_State *state)
{
    return lua_yieldk(state, 0, 0, bridge_wait);
}

int luaopen_bridge(lua_State *state)
{
    static const luaL_Reg functions[] = {{"outer", bridge_outer},
                                         {"inner", bridge_inner},
                                         {"yield_then_wait", bridge_yield_then_wait},
                                         {NULL, NULL}};
    luaL_newlib(state, functions);
    return 1;
}
