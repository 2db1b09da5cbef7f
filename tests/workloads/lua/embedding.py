"""Python calls Lua in its shared library, which calls Python, which calls Lua on a second state."""
import ctypes

lua = ctypes.CDLL("liblua5.4.so.0")
lua.luaL_newstate.restype = ctypes.c_void_p
CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)


def run_lua(source, name, callback):
    state = ctypes.c_void_p(lua.luaL_newstate())
    lua.luaL_loadbufferx(state, source, ctypes.c_size_t(len(source)), name, None)
    lua.lua_pushcclosure(state, callback, 0)
    lua.lua_pcallk(state, 1, 0, 0, None, None)


def announce(_):
    print("READY", flush=True)
    return 0


def called_back(_):
    run_lua(b"local announce = ...; local function spin() announce() while true do end end spin()",
            b"=second", CALLBACK(announce))


run_lua(b"local python = ...; local function relay() python() end relay()", b"=first",
        CALLBACK(called_back))
