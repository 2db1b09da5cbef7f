<?php
// The pages differ only in their names, so each one's functions reuse the other's memory.
class Apple {
    public static function apple_inner() {
        for ($sum = $i = 0; $i < 50000; $i++) $sum ^= $i;
        return $sum;
    }
}

function apple_outer() {
    return Apple::apple_inner() + 1;
}

echo '<html>', apple_outer(), '</html>';
