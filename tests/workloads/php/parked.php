<?php
// Runs every kind of call until it is hot. Then it prints its backtrace, and waits for input.
namespace Shop\Orders;

function park(bool $wait) {
    if ($wait) {
        // One line, so that the backtrace and the read agree on it.
        echo "READY ", json_encode([__FILE__, __LINE__, trace()]), "\n"; fgets(STDIN);
    }
}

function trace() {
    return array_slice(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS), 1);
}

trait Audited {
    public function audit(bool $wait) {
        $inner = new class {
            public function check(bool $wait) {
                park($wait);
            }
        };
        $inner->check($wait);
    }
}

class Document {
    use Audited;

    public $wait;

    public function __toString() {
        $this->audit($this->wait);
        return '';
    }

    public function __call($name, $arguments) {
        return \implode(',', [$this]); // from 8.4, a call without a frame
    }
}

class Invoice extends Document {
    public function __destruct() {
        $this->missing();
    }

    public static function größe(bool $wait) {
        $invoice = new Invoice();
        $invoice->wait = $wait;
        $invoice = null;
        return $wait;
    }
}

function innermost(bool $wait) {
    yield 1;
    array_map(function ($wait) {
        return Invoice::größe($wait);
    }, [$wait]);
}

function delegating(bool $wait, int $depth) {
    if ($depth) {
        yield from delegating($wait, $depth - 1);
    } else {
        yield from innermost($wait);
    }
}

function iterate(bool $wait) {
    foreach (delegating($wait, 2) as $value) {
        $last = $value;
    }
    return $last;
}

class Loader {
    public function load(bool $wait) {
        require __DIR__ . '/included.php';
    }
}

function descend(int $depth, bool $wait) {
    if ($depth) {
        descend($depth - 1, $wait);
    } else {
        (new Loader())->load($wait);
    }
}

function in_fiber(bool $wait) {
    $fiber = new \Fiber(function () use ($wait) {
        \Fiber::suspend();
        descend(1, $wait);
    });
    $fiber->start();
    $fiber->resume();
}

for ($round = 300; $round >= 0; $round--) {
    if ($argv[1] == 'fiber') {
        in_fiber(!$round);
    } else {
        descend((int) $argv[1], !$round);
    }
}
