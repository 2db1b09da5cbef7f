// Exercises the constructs whose JVM names differ from their source names.
// Each one prints MARK and waits for a line of input; DONE follows the last.
package object demo2 {
  def inPackageObject(): Int = Names.mark()
}

package demo2 {
  class Vec {
    def ++(o: Vec): Int = Names.mark()
    def ::(x: Int): Int = Names.mark()
    def unary_! : Int = Names.mark()
    def size_=(n: Int): Unit = { Names.mark(); () }
    def `two words`(): Int = Names.mark()
    def withDefault(n: Int = Names.mark()): Int = n
    lazy val cached: Int = Names.mark()
    class Inner { def run(): Int = Names.mark() }
  }
  trait Greeter { val early: Int = Names.mark(); def greet(): Int = Names.mark() }
  class Meters(val v: Int) extends AnyVal { def twice: Int = Names.mark() }
  class Box[@specialized(Int) T] { def put(t: T): Int = Names.mark() }

  object Names {
    def mark(): Int = { println("MARK"); System.in.read(); 1 }
    object Nested { def go(): Int = mark() }

    def main(args: Array[String]): Unit = {
      val v = new Vec
      v ++ v; 1 :: v; !v; v.size_=(1); v.`two words`(); v.withDefault(); v.cached; new v.Inner().run()
      new Greeter {}.greet(); new Meters(1).twice; new Box[Int].put(1); Nested.go(); inPackageObject()
      def local(): Int = mark()
      local()
      List(1).map(x => x + mark())                         // specialized Int => Int
      List("a").filter(s => List(s).exists(_ => mark() > 0)) // nested, boxing adapter
      List(1).collect { case 1 => mark() }                 // partial function
      println("DONE")
    }
  }
}
