<?php
// Prints READY. After a line of input, it syncs /dev/null 100 times.
function sync($file) {
    fsync($file);
}

function save($file) {
    for ($i = 0; $i < 100; $i++) {
        sync($file);
    }
}

$file = fopen("/dev/null", "w");
echo "READY\n";
while (fgets(STDIN)) {
    save($file);
    echo "DONE\n";
}
