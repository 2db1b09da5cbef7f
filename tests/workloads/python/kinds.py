"""Parks a thread in each kind of function, named as its frame should be, then prints READY."""
import functools, threading, time

def park(): time.sleep(600)

def decorate(function):
    @functools.wraps(function)
    def wrapper(*arguments): return function(*arguments)
    return wrapper

class Base:
    def method(self): park()
    def inherited(self): park()
    @classmethod
    def of_class(cls): park()
    @staticmethod
    def static(): park()
    @property
    def value(self): park()
    @decorate
    def decorated(self): park()
    class Inner:
        @staticmethod
        def static(): park()

class Derived(Base):
    def method(self): super().method()

def make():
    class Local:
        def method(self): park()
    return Local()

def catcher():
    try:
        yield
    except KeyError:
        park()
def delegate(): yield from catcher()
def throw():
    generator = delegate()
    next(generator)
    generator.throw(KeyError())

for name, body in {
    "Base.method": Derived().method, "Base.inherited": Derived().inherited,
    "Base.of_class": Derived.of_class, "Base.static": Base.static,
    "Base.value": lambda: Base().value, "Base.decorated": Base().decorated,
    "Base.Inner.static": Base.Inner.static, "make.<locals>.Local.method": make().method,
    "catcher": throw,
}.items():
    threading.Thread(target=body, name=name, daemon=True).start()
print("READY", flush=True)
park()
