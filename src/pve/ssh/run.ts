import { posix } from "node:path";
import { Readable } from "node:stream";
import { promisify } from "node:util";
import ssh2, { type AuthenticationType, type Client, type ConnectConfig, type ServerHostKeyAlgorithm } from "ssh2";
import { authorityOf } from "../../net/endpoint.ts";
import { abandonable } from "../../net/timing.ts";
import { describeFault, dial } from "../../net/tunnel.ts";
import type { Api } from "../api.ts";
import { PveError } from "../errors.ts";
import { addressOf } from "./address.ts";
import { KnownHost } from "./known-hosts.ts";
import type { RunOptions, SshSettings } from "./shell.ts";

const CONNECT_TIMEOUT = 15_000;
const OUTPUT_LIMIT = 8 * 2 ** 20;
const KEY_ALGORITHMS: readonly ServerHostKeyAlgorithm[] = [
  "ssh-ed25519",
  "ecdsa-sha2-nistp256",
  "ecdsa-sha2-nistp384",
  "ecdsa-sha2-nistp521",
  "rsa-sha2-512",
  "rsa-sha2-256",
];

/** Quotes a word so that sh, bash, zsh and fish all read it as it is. Fish reads `\` even inside single quotes. */
export function quote(word: string): string {
  if (word.includes("\0")) throw new PveError("invalid", "A command's argument cannot hold a NUL character");
  return /^[\w/.:,@+-]+$/.test(word) ? word : `'${word.replace(/['\\]/g, "'\\$&'")}'`;
}

export function runOn(
  settings: SshSettings,
  api: Api,
  node: string,
  command: readonly string[],
  options: RunOptions = {},
): Promise<string> {
  const sudo = options.sudo && settings.username !== "root";
  const line =
    [...(sudo ? ["sudo", "-n", "--"] : []), ...command].map(quote).join(" ") + (options.quiet ? " >/dev/null" : "");
  return connected(settings, api, node, (client, where) =>
    execute(client, line, options.stdin, `${command[0]} as ${where}`),
  );
}

export function putOn(
  settings: SshSettings,
  api: Api,
  node: string,
  path: string,
  bytes: AsyncIterable<Uint8Array>,
  mode?: number,
): Promise<void> {
  return connected(settings, api, node, async (client, where) => {
    try {
      const sftp = await promisify(client.sftp.bind(client))();
      // The folder is nearly always there; if it is not and cannot be made, opening the file says so.
      await new Promise((done) => sftp.mkdir(posix.dirname(path), done));
      const handle = await promisify<Buffer>((done) => sftp.open(path, "w", done))();
      if (mode !== undefined) await promisify(sftp.fchmod.bind(sftp))(handle, mode);
      let position = 0;
      for await (const chunk of bytes) {
        await promisify(sftp.write.bind(sftp))(handle, Buffer.from(chunk), 0, chunk.length, position);
        position += chunk.length;
      }
      await promisify(sftp.close.bind(sftp))(handle);
    } catch (error) {
      const reason = describeFault(error);
      throw new PveError(
        "failed",
        `Writing ${path} as ${where} failed: ${reason}\nSFTP writes as that user, with no sudo.`,
        { reason },
      );
    }
  });
}

async function connected<T>(
  settings: SshSettings,
  api: Api,
  node: string,
  work: (client: Client, where: string) => Promise<T>,
): Promise<T> {
  const { host, port } = await addressOf(settings, api, node);
  const where = `${settings.username}@${authorityOf({ host, port })} (node ${node})`;
  const client = new ssh2.Client();
  const done = new AbortController();
  try {
    // sshd drops connections when more than ten are logging in at once.
    await api.queue(`SSH to ${node}`, () =>
      api.race(`SSH to ${node}`, logIn(client, settings, host, port, where, done.signal)),
    );
    return await api.race(`a command over SSH on ${node}`, work(client, where));
  } finally {
    client.end();
    setTimeout(() => done.abort(), 1000).unref();
  }
}

async function logIn(
  client: Client,
  settings: SshSettings,
  host: string,
  port: number,
  where: string,
  done: AbortSignal,
): Promise<void> {
  const known = new KnownHost(settings.knownHosts, host, port);
  const config = configOf(settings, known);
  let distrust: string | undefined;
  /** The host's key, if it is one that gets no password. */
  let unconfirmed: Buffer | undefined;
  const hostVerifier = (key: Buffer): boolean => {
    distrust = known.fault(key);
    unconfirmed = settings.insecure || known.isConfirmed(key) ? undefined : key;
    return distrust === undefined;
  };
  const ways = waysOf(settings);
  const authHandler = (): AuthenticationType | false => {
    const way = ways.shift() ?? false;
    return unconfirmed && way !== "publickey" && way !== "agent" ? false : way;
  };
  try {
    const sock = await abandonable(
      dial({ host, port, proxy: settings.proxy }, done),
      AbortSignal.timeout(CONNECT_TIMEOUT),
    );
    await new Promise<void>((resolve, reject) => {
      client.on("ready", resolve).on("close", () => reject(new Error("the connection was closed")));
      // Without an agent, the library goes on to the next way of logging in.
      client.on("error", (error) => error.level === "agent" || reject(error));
      client.on("keyboard-interactive", (_name, _help, _language, prompts, answer) =>
        answer(prompts.map(() => (unconfirmed ? "" : (settings.password ?? "")))),
      );
      client.connect({ ...config, sock, hostVerifier, authHandler });
    });
  } catch (error) {
    if (distrust) throw new PveError("forbidden", `Refusing SSH to ${where}: ${distrust}`);
    if (error instanceof Error && "level" in error && error.level === "client-authentication") {
      if (unconfirmed && settings.password) {
        throw new PveError(
          "forbidden",
          `The password was not sent to ${where}: its SSH host key is unknown\n${known.howToConfirm(unconfirmed)} ` +
            "Or log in with a key that the node accepts, or set insecure = true in the provider's ssh block.",
        );
      }
      const tried = [settings.agent && "agent", settings.privateKey && "private_key", settings.password && "password"];
      throw new PveError(
        "forbidden",
        `The SSH login of ${where} was refused\nCheck username and ${tried.filter(Boolean).join(", ")} in the provider's ssh block.`,
      );
    }
    throw new PveError(
      "unreachable",
      `Cannot reach ${where} over SSH: ${describeFault(error)}\nA node block inside the provider's ssh block gives another address or port.`,
    );
  }
}

/** The ways to log in, with those that send the password last. */
function waysOf({ privateKey, agent, password }: SshSettings): AuthenticationType[] {
  const ways: (AuthenticationType | "" | undefined)[] = [
    privateKey && "publickey",
    agent && "agent",
    password && "password",
    password && "keyboard-interactive",
  ];
  return ways.filter((way) => !!way);
}

function configOf(
  { username, password, privateKey, agent, agentForwarding }: SshSettings,
  known: KnownHost,
): ConnectConfig {
  const key = privateKey === undefined ? undefined : ssh2.utils.parseKey(privateKey);
  if (key instanceof Error || key?.isPrivateKey() === false) {
    throw new PveError(
      "invalid",
      "ssh.private_key is not a usable private key\nGive the text of an OpenSSH or PEM key with no passphrase, as file() reads it, or use the agent.",
    );
  }
  const types = known.keyTypes;
  const isKnown = (algorithm: string): number => Number(types.includes(algorithm.replace(/^rsa-.*/, "ssh-rsa")));
  return {
    username,
    password,
    privateKey,
    agent,
    agentForward: agentForwarding && agent !== undefined,
    tryKeyboard: password !== undefined,
    algorithms: { serverHostKey: KEY_ALGORITHMS.toSorted((a, b) => isKnown(b) - isKnown(a)) },
    readyTimeout: CONNECT_TIMEOUT,
    keepaliveInterval: 15_000,
  };
}

function execute(client: Client, line: string, stdin: RunOptions["stdin"], what: string): Promise<string> {
  return new Promise((resolve, reject) => {
    const lost = (fault: unknown): void =>
      reject(new PveError("unreachable", `Running ${what} broke off: ${describeFault(fault)}`, { ambiguous: true }));
    client.on("error", lost).exec(line, (error, channel) => {
      if (error) return lost(error);
      const [output, errors] = [collect(channel), collect(channel.stderr)];
      channel
        .on("error", () => {})
        .on("close", (status: number | null | undefined) => {
          if (status === 0) return resolve(output());
          if (typeof status !== "number") return lost("it ended with no exit status");
          const reason = errors().trim().slice(-2000);
          const remedy = /^sudo:|sudo: .*not found/m.test(reason)
            ? "\nThe SSH user needs sudo without a password for this program."
            : "";
          reject(
            new PveError("failed", `Running ${what} failed with status ${status}\n${reason}${remedy}`, {
              reason,
              status,
            }),
          );
        });
      if (stdin === undefined || typeof stdin === "string" || stdin instanceof Uint8Array) channel.end(stdin ?? "");
      else Readable.from(stdin).on("error", reject).pipe(channel);
    });
  });
}

function collect(stream: Readable): () => string {
  const chunks: Buffer[] = [];
  let size = 0;
  stream.on("data", (chunk: Buffer) => {
    chunks.push(chunk);
    for (size += chunk.length; size > OUTPUT_LIMIT; ) size -= chunks.shift()?.length ?? size;
  });
  return () => Buffer.concat(chunks).toString();
}
