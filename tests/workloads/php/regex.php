<?php
function search($text) {
    return preg_match('/(?:(a|b)+c|(\w+)\s\2|x(?1)y)\d/u', $text);
}

echo "READY\n";
while (true) {
    search(str_repeat('abab abc ', 20) . '1c1');
}
