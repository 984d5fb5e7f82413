import { BlockKind, FILE_HEADER, headerOf } from './block.js';
import { BlockScanner } from './block-scanner.js';
import type { RecordingFile, RecordingSummary } from './recording-file.js';

/** Copies a recording that a proxy is streaming into a file, and closes the file. What arrives whole is kept. */
export async function download(stream: AsyncIterable<Buffer>, file: RecordingFile): Promise<RecordingSummary> {
  const scanner = new BlockScanner(0);
  let header: Buffer = Buffer.alloc(0);
  let isWhole = false;
  let failure = 'the proxy went away before the recording ended';
  try {
    for await (const chunk of stream) {
      const headerBytes = FILE_HEADER.length - header.length;
      header = Buffer.concat([header, chunk.subarray(0, headerBytes)]);
      if (!header.equals(FILE_HEADER.subarray(0, header.length))) {
        failure = 'the proxy writes another version of the format; record with the Heatsink that it runs';
        break;
      }
      scanner.push(chunk.subarray(headerBytes));
      for (let block = scanner.next(); block !== null; block = scanner.next()) {
        isWhole = headerOf(block).kind === BlockKind.End;
        if (!isWhole) await file.write(block);
      }
    }
  } catch {
    // A broken connection shows as the lack of an end block.
  }
  const summary = await file.close(isWhole);
  return { ...summary, failure: summary.failure ?? (isWhole ? undefined : failure) };
}
