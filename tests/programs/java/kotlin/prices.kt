package shop

fun main() {
    val total = listOf(3).sumOf {
        it * 2 // mark: lambda
    }
    println(total) // mark: print
}
