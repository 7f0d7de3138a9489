/** One word for a POSIX shell. Control characters become `$'…'` escapes, which no library writes, so it is safe to print. */
export function shellQuote(word: string): string {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  if (!/\p{C}/u.test(word)) return `'${word.replaceAll("'", "'\\''")}'`;
  const escapeByte = (byte: number): string => `\\x${byte.toString(16).padStart(2, "0")}`;
  return `$'${word.replace(/[^\w @%+=:,./-]+/g, (run) => [...Buffer.from(run)].map(escapeByte).join(""))}'`;
}
