import { createCipheriv, createDecipheriv, randomBytes, scryptSync } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/**
 * Keeps a ticket between processes, sealed with the credentials that earned it.
 * Plan and apply are separate processes, and the server takes a one-time code only once.
 */
export class TicketStore {
  readonly #key: Buffer;
  readonly #file: string;

  constructor(
    readonly directory: string,
    account: string,
    credentials: string,
  ) {
    this.#key = scryptSync(credentials, account, 32);
    this.#file = join(directory, encodeURIComponent(account));
  }

  load(): string | undefined {
    try {
      const sealed = readFileSync(this.#file);
      const decipher = createDecipheriv("aes-256-gcm", this.#key, sealed.subarray(0, 12));
      decipher.setAuthTag(sealed.subarray(12, 28));
      return Buffer.concat([decipher.update(sealed.subarray(28)), decipher.final()]).toString();
    } catch {
      return undefined;
    }
  }

  save(ticket: string): void {
    const nonce = randomBytes(12);
    const cipher = createCipheriv("aes-256-gcm", this.#key, nonce);
    const body = Buffer.concat([cipher.update(ticket), cipher.final()]);
    try {
      mkdirSync(this.directory, { recursive: true, mode: 0o700 });
      writeFileSync(this.#file, Buffer.concat([nonce, cipher.getAuthTag(), body]), { mode: 0o600 });
    } catch {
      // With a read-only home, the next process logs in again.
    }
  }
}
