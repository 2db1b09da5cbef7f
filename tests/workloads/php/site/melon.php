<?php
// The pages differ only in their names, so each one's functions reuse the other's memory.
class Melon {
    public static function melon_inner() {
        for ($sum = $i = 0; $i < 50000; $i++) $sum ^= $i;
        return $sum;
    }
}

function melon_outer() {
    return Melon::melon_inner() + 1;
}

echo '<html>', melon_outer(), '</html>';
