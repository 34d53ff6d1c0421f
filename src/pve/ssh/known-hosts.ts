import { createHash, createHmac } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";

/** The comment on a key that Drover recorded at first sight. Any impostor can get that far, so it earns no password. */
const UNCONFIRMED = "unconfirmed-by-drover";

interface Entry {
  readonly confirmed: boolean;
  readonly revoked: boolean;
  readonly type: string;
  readonly key: string;
  readonly line: number;
}

/** One host's keys in an OpenSSH `known_hosts` file. A host that is not there is recorded; a changed key is refused. */
export class KnownHost {
  readonly #name: string;

  constructor(
    readonly file: string,
    host: string,
    port: number,
  ) {
    this.#name = (port === 22 ? host : `[${host}]:${port}`).toLowerCase();
  }

  /** The host must be asked for a key of one of these types, or one of another type would look like a change. */
  get keyTypes(): string[] {
    return this.#entries().flatMap(({ revoked, type }) => (revoked ? [] : [type]));
  }

  /** Whether a person put this key in the file. */
  isConfirmed(blob: Buffer): boolean {
    return this.#entries().some(({ key, confirmed }) => confirmed && key === blob.toString("base64"));
  }

  /** What a person must do before the host gets a password. */
  howToConfirm(blob: Buffer): string {
    const entry = this.#entries().find(({ key }) => key === blob.toString("base64"));
    return (
      `Its key is ${fingerprintOf(blob)}. If \`ssh-keygen -lf\` shows that for one of the node's /etc/ssh/ssh_host_*_key.pub, ` +
      `delete the comment ${UNCONFIRMED} from line ${entry?.line} of ${this.file}.`
    );
  }

  /** Why the key is refused, if it is. */
  fault(blob: Buffer): string | undefined {
    const [key, entries] = [blob.toString("base64"), this.#entries()];
    const fingerprint = fingerprintOf(blob);
    const matches = entries.filter((entry) => entry.key === key);
    if (matches.some(({ revoked }) => revoked)) return `its host key ${fingerprint} is revoked in ${this.file}`;
    if (matches.length > 0) return undefined;
    const known = entries.find(({ revoked }) => !revoked);
    if (!known) return this.#record(blob);
    return (
      `its host key has changed\nIt is now ${fingerprint}, which is not the key on line ${known.line} of ${this.file}. ` +
      `If the node was reinstalled, run: ssh-keygen -f '${this.file}' -R '${this.#name}'`
    );
  }

  #record(blob: Buffer): string | undefined {
    const type = blob.subarray(4, 4 + blob.readUInt32BE(0)).toString();
    try {
      mkdirSync(dirname(this.file), { recursive: true, mode: 0o700 });
      const gap = /[^\n]$/.test(this.#text()) ? "\n" : "";
      appendFileSync(this.file, `${gap}${this.#name} ${type} ${blob.toString("base64")} ${UNCONFIRMED}\n`, {
        mode: 0o600,
      });
      return undefined;
    } catch {
      return `its host key is new, and ${this.file} cannot be written\nAdd the key there, or set known_hosts_file.`;
    }
  }

  #text(): string {
    return existsSync(this.file) ? readFileSync(this.file, "utf8") : "";
  }

  #entries(): Entry[] {
    return this.#text()
      .split("\n")
      .flatMap((text, index) => {
        const words = text.trim().split(/\s+/);
        const marker = words[0]?.startsWith("@") ? words.shift() : undefined;
        const [hosts = "", type = "", key, comment] = words;
        if (!key || hosts.startsWith("#") || marker === "@cert-authority" || !this.#named(hosts)) return [];
        return [{ confirmed: comment !== UNCONFIRMED, revoked: marker === "@revoked", type, key, line: index + 1 }];
      });
  }

  #named(hosts: string): boolean {
    const [, salt, hash] = /^\|1\|(.+)\|(.+)$/.exec(hosts) ?? [];
    if (salt) return createHmac("sha1", Buffer.from(salt, "base64")).update(this.#name).digest("base64") === hash;
    const matching = hosts.split(",").filter((pattern) => {
      const source = pattern
        .replace(/^!/, "")
        .replace(/[^\w*?]/g, "\\$&")
        .replaceAll("?", ".")
        .replaceAll("*", ".*");
      return new RegExp(`^${source}$`, "i").test(this.#name);
    });
    return matching.length > 0 && !matching.some((pattern) => pattern.startsWith("!"));
  }
}

function fingerprintOf(blob: Buffer): string {
  return `SHA256:${createHash("sha256").update(blob).digest("base64").replace(/=+$/, "")}`;
}
