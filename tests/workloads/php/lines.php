<?php
// Two closures that call nothing, so the engine never saves where they are.
$first = function ($n) {
    for ($sum = $i = 0; $i < $n; $i++) $sum ^= $i;
    for ($sum = $i = 0; $i < 3 * $n; $i++) $sum ^= $i;
    return $sum;
};
$second = function ($n) {
    for ($sum = $i = 0; $i < $n; $i++) $sum ^= $i;
    return $sum;
};
echo "READY\n";
while (true) {
    $first(1000);
    $second(1000);
}
