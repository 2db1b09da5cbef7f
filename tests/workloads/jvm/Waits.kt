// Kotlin's constructs, nested in one stack that waits at its leaf.
package demo3

fun rest(text: String = "READY") {
    println(text)
    System.`in`.read()
}

inline fun twice(body: () -> Unit) {
    body()
    body()
}

class Outer {
    companion object {
        fun make(action: () -> Unit) = action()
    }

    inner class Inner {
        fun `two words`() = twice { rest() }
    }
}

fun main() {
    Outer.make { Outer().Inner().`two words`() }
}
