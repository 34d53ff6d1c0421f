// OpenSSH's own server on loopback, standing in for a node's:
//
//   it("…", async (context) => {
//     const node = await sshd(context);
//     const cluster = await driver({ cluster: node.cluster, arguments: node.arguments() });
//     node.mirror(cluster.sim);
//
// It runs unprivileged, and its accounts (`root` and `ops`) exist only through nss_wrapper. So `sudo` is a stand-in.
import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { encrypt } from "unixcrypt";
import type { TestContext } from "vitest";
import type { Values } from "../../src/schema/values.ts";
import type { ClusterDescription, Simulator } from "../../src/simulator/index.ts";
import { cleanUp } from "./cleanup.ts";
import { ROOT, run, start } from "./programs.ts";
import { listen } from "./servers.ts";

const NOBODY = 65_534;
const PARTS = /(bin\/(sshd|ssh-keygen|ssh-agent|ssh-add)|\/sshd-(session|auth)|\.so[.\d]*)$/;
const SUDO = `#!/bin/sh
echo "$*" >> "$HOME/sudo.log"
[ -e "$HOME/no-sudo" ] && { echo "sudo: a password is required" >&2; exit 1; }
shift 2
exec "$@"
`;

let unpacked: Promise<string | undefined> | undefined;

export async function sshd(context: TestContext) {
  unpacked ??= run(join(ROOT, ".ci/get-sshd"), []).then(
    ({ code, stdout }) => (code === 0 ? stdout.trim() : undefined),
    () => undefined,
  );
  const packages = (await unpacked) ?? context.skip("No SSH server: .ci/get-sshd needs Debian or Ubuntu");

  // Outside the run's scratch folder, which only its owner may enter.
  const home = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "drover-sshd-")));
  cleanUp(() => fs.rmSync(home, { recursive: true, force: true }));
  const at = (name: string) => join(home, name);
  const account = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  const { uid = process.getuid?.() ?? 0, gid = process.getgid?.() ?? 0 } = account;
  const write = (name: string, text: string, mode = 0o600) => {
    fs.writeFileSync(at(name), text, { mode });
    fs.chownSync(at(name), uid, gid);
  };
  for (const folder of ["bin", "storage"]) fs.mkdirSync(at(folder));
  for (const folder of ["", "storage"]) fs.chownSync(at(folder), uid, gid);
  for (const file of fs.readdirSync(packages, { recursive: true, encoding: "utf8" }).filter((each) => PARTS.test(each)))
    fs.copyFileSync(join(packages, file), at(`bin/${basename(file)}`));

  const libraries = { LD_LIBRARY_PATH: at("bin") };
  const newKey = (name: string, type = "ed25519") => {
    fs.rmSync(at(name), { force: true });
    execFileSync(at("bin/ssh-keygen"), ["-q", "-t", type, "-N", "", "-f", at(name)], { env: libraries });
    fs.chownSync(at(name), uid, gid);
    return fs.readFileSync(at(name), "utf8");
  };
  const [privateKey, password] = [newKey("id"), randomUUID()];
  newKey("host_ed25519");
  newKey("host_ecdsa", "ecdsa");
  const hash = encrypt(password, "$5$rounds=1000$drover");
  write("passwd", `root:${hash}:${uid}:${gid}::${home}:/bin/bash\nops:${hash}:${uid}:${gid}::${home}:/bin/sh\n`);
  write("shadow", `root:${hash}:20000:0:99999:7:::\nops:${hash}:20000:0:99999:7:::\n`);
  write("group", `ops:x:${gid}:\n`);
  write("bin/sudo", SUDO, 0o755);
  const helpers = Object.entries({ SshdSessionPath: "bin/sshd-session", SshdAuthPath: "bin/sshd-auth" });
  const config = [
    `HostKey ${at("host_ed25519")}\nHostKey ${at("host_ecdsa")}\nAuthorizedKeysFile ${at("id.pub")}`,
    `SetEnv PATH=${at("bin")}:/usr/bin:/bin\nSubsystem sftp internal-sftp`,
    "StrictModes no\nUsePAM no\nPermitRootLogin yes\nPasswordAuthentication yes\nAllowTcpForwarding no",
    ...helpers.filter(([, file]) => fs.existsSync(at(file))).map(([option, file]) => `${option} ${at(file)}`),
  ];
  write("config", `${config.join("\n")}\n`);
  const env = {
    ...libraries,
    LD_PRELOAD: at("bin/libnss_wrapper.so"),
    NSS_WRAPPER_PASSWD: at("passwd"),
    NSS_WRAPPER_SHADOW: at("shadow"),
    NSS_WRAPPER_GROUP: at("group"),
  };

  let beforeAnswer = () => {};
  const port = await listen(
    createServer({ noDelay: true }, (socket) => {
      const args = ["-i", "-f", at("config"), "-E", at("log")];
      const child = spawn(at("bin/sshd"), args, { ...account, env, stdio: ["pipe", "pipe", "ignore"] });
      socket.on("close", () => child.kill()).pipe(child.stdin.on("error", () => {}));
      child.stdout.on("data", () => beforeAnswer()).pipe(socket);
    }),
  );

  const read = (name: string) => (fs.existsSync(at(name)) ? fs.readFileSync(at(name), "utf8") : "");
  const content = "iso,vztmpl,import,snippets,backup";
  return {
    port,
    password,
    privateKey,
    /** A path in both accounts' home. `log` is the server's, and `sudo.log` has each use of sudo. */
    at,
    read,
    /** Writes a file there. With one named `no-sudo`, sudo refuses. */
    write,
    /** Makes a key pair there, and gives the private key. The server reads `host_ed25519` for each connection. */
    newKey,
    /** A stand-in for a program of the node's, as a shell script. */
    program: (name: string, script: string) => write(`bin/${name}`, `#!/bin/sh\n${script}\n`, 0o755),
    /** The lab, whose storage `local` is the folder `storage` here. */
    cluster: {
      extends: "lab",
      storages: [{ id: "local", type: "dir", content, options: { path: at("storage") } }],
    } satisfies ClusterDescription,
    /** The provider's arguments. `ssh` is laid over a login as root with the key. */
    arguments: (ssh: Values = {}): Values => ({
      known_hosts_file: at("known_hosts"),
      ssh: [
        {
          username: "root",
          private_key: privateKey,
          node: ["pve", "pve2", "pve3"].map((name) => ({ name, address: "127.0.0.1", port })),
          ...ssh,
        },
      ],
    }),
    /** Starts an agent that holds the key, and gives its socket. */
    async agent() {
      await start(at("bin/ssh-agent"), ["-D", "-a", at("agent")], { env: libraries }).printed(/SSH_AUTH_SOCK/);
      const options = { input: privateKey, env: { ...libraries, SSH_AUTH_SOCK: at("agent") } };
      execFileSync(at("bin/ssh-add"), ["-q", "-"], options);
      return at("agent");
    },
    /** Shows the simulator each snippet that is written here, before the writer hears that it is done. */
    mirror(sim: Simulator) {
      const seen = new Map<string, string>();
      beforeAnswer = () => {
        for (const name of fs.existsSync(at("storage/snippets")) ? fs.readdirSync(at("storage/snippets")) : []) {
          const file = at(`storage/snippets/${name}`);
          const { mtimeMs, size } = fs.statSync(file);
          if (seen.get(name) !== `${mtimeMs} ${size}`) sim.putFile(`local:snippets/${name}`, fs.readFileSync(file));
          seen.set(name, `${mtimeMs} ${size}`);
        }
      };
    },
  };
}
