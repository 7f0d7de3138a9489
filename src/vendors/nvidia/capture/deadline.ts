export async function within<T>(milliseconds: number, who: string, answer: Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    // One more turn of the event loop, in case it was we who were busy and the answer is waiting.
    const fail = (): void => reject(new Error(`${who} did not answer in ${milliseconds / 1000} s`));
    timer = setTimeout(() => setImmediate(fail), milliseconds);
  });
  try {
    return await Promise.race([answer, late]);
  } finally {
    clearTimeout(timer);
  }
}
