/** Pipes cannot be read twice, and readers jump about in a file, so a pipe is saved first. */
import { type ByteSource, memorySource } from "../formats/bytes.js";

export async function savedStream(stream: AsyncIterable<Buffer>, name: string): Promise<ByteSource> {
  const chunks: Buffer[] = [];
  for await (const chunk of stream) chunks.push(chunk);
  return memorySource(Buffer.concat(chunks), name);
}
