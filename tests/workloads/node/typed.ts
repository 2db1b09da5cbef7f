// Its lines move when it is compiled, since types are dropped.
declare const require: any, Buffer: any;
interface Order {
  id: number;
}
const fs = require("fs");

class Till {
  take(order: Order): number {
    type Unused = {
      id: number;
    };
    const ready: string = "READY[]";
    fs.writeSync(1, `${ready}\n`);
    return fs.readSync(0, Buffer.alloc(order.id));
  }
}

function checkout(): number {
  return new Till().take({ id: 1 });
}

checkout();
