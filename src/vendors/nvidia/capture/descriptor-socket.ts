/** Receives file descriptors over a Unix datagram socket, which Node.js cannot do. Layouts are 64-bit Linux's. */
import koffi from "koffi";

const AF_UNIX = 1;
const SOCK_DGRAM = 2;
const MSG_DONTWAIT = 0x40;
const ADDRESS_BYTES = 110;
const CONTROL_BYTES = 24;
const DESCRIPTOR_AT = 16;

/** Returns a function that takes the next descriptor, which must have been sent already. */
export function listenForDescriptors(path: string): () => number {
  const libc = koffi.load("libc.so.6");
  const socket: number = libc.func("int socket(int, int, int)")(AF_UNIX, SOCK_DGRAM, 0);
  const address = Buffer.alloc(ADDRESS_BYTES);
  address.writeUInt16LE(AF_UNIX);
  address.write(path, 2);
  if (libc.func("int bind(int, void*, unsigned int)")(socket, address, address.length) !== 0) {
    throw new Error(`cannot listen on ${path}`);
  }

  const receive = libc.func("long recvmsg(int, void*, int)");
  const control = koffi.alloc("uint8_t", CONTROL_BYTES);
  return () => {
    // A msghdr with no room for the data, which is one byte of nothing.
    const header = BigUint64Array.of(0n, 0n, 0n, 0n, koffi.address(control), BigInt(CONTROL_BYTES), 0n);
    if (receive(socket, header, MSG_DONTWAIT) < 0 || header[5] === 0n) {
      throw new Error("the memory's descriptor did not arrive");
    }
    return koffi.decode(control, DESCRIPTOR_AT, "int");
  };
}
