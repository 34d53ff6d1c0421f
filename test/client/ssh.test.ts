import { execFileSync } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, it, type TestContext } from "vitest";
import type { Values } from "../../src/schema/values.ts";
import { connectTo, writes } from "../support/client.ts";
import { simulator } from "../support/cluster.ts";
import { driver } from "../support/driver.ts";
import { tofu } from "../support/engine.ts";
import { socksProxy } from "../support/servers.ts";
import { sshd } from "../support/sshd.ts";

async function open(context: TestContext) {
  const [node, sim] = [await sshd(context), await simulator()];
  const as = (ssh: Values = {}, env = {}) => {
    const { shell, api } = connectTo(sim, node.arguments(ssh), env);
    return (command: string[], options = {}) => shell.run(api, "pve", command, options);
  };
  const confirm = () => node.write("known_hosts", `[127.0.0.1]:${node.port} ${node.read("host_ed25519.pub")}`);
  return { node, sim, as, confirm };
}

const WHO = ["printenv", "USER"];

describe("logging in", () => {
  it("takes a key as editors save it, a password, or the agent", async (context) => {
    const { node, as, confirm } = await open(context);
    confirm();
    const mangled = `\uFEFF${node.privateKey.replaceAll("\n", "\r\n  ")}`;

    expect(await as({ private_key: mangled })(WHO)).toBe("root\n");
    expect(await as({ private_key: null, username: "ops", password: `${node.password}\n` })(WHO)).toBe("ops\n");
    expect(await as({ private_key: null, agent: true }, { SSH_AUTH_SOCK: await node.agent() })(WHO)).toBe("root\n");
    expect(node.read("log").match(/Accepted \w+/g)).toEqual([
      "Accepted publickey",
      "Accepted password",
      "Accepted publickey",
    ]);
  });

  it("goes on to the password when the key and the agent fail", async (context) => {
    const { node, as, confirm } = await open(context);
    confirm();
    const ssh = { private_key: node.newKey("other"), agent: true, agent_socket: node.at("none") };

    expect(await as({ ...ssh, password: node.password })(WHO)).toBe("root\n");
    await expect(as(ssh)(WHO)).rejects.toThrow(/login of root@127.0.0.1.* was refused\nCheck username and agent, priv/);
    await expect(as({ private_key: node.read("id.pub") })(WHO)).rejects.toThrow("not a usable private key");
  });

  it("forwards the agent only when asked", async (context) => {
    const { node, as } = await open(context);
    const ssh = { private_key: null, agent: true, agent_socket: await node.agent() };

    expect(await as({ ...ssh, agent_forwarding: true })(["ssh-add", "-l"])).toContain("ED25519");
    await expect(as(ssh)(["ssh-add", "-l"])).rejects.toThrow("Could not open a connection");
  });

  it("goes through a SOCKS5 proxy, to the address that it is told or finds", async (context) => {
    const { node, sim, as } = await open(context);
    const proxy = await socksProxy(node.port, { user: "me", password: "p@ss:%word" });
    const via = { socks5_server: proxy.address, socks5_username: "me", socks5_password: "p@ss:%word", node: [] };
    const cards = [{ address: "198.51.100.1" }, { address: "192.0.2.7", gateway: "192.0.2.1" }];
    sim.faults.add({ kind: "reply", path: "/nodes/pve/network", body: JSON.stringify({ data: cards }) });

    await as(via)(WHO);
    await as({ ...via, node_address_source: "dns" })(WHO);
    await as({ ...via, node: [{ name: "pve", address: "pve.test", port: 2222 }] })(WHO);
    const refusal = await as({ ...via, node_address_source: "dns", socks5_password: "marker" })(WHO).catch(String);

    expect(proxy.asked).toEqual(["192.0.2.7:22", "pve:22", "pve.test:2222"]);
    expect(refusal).toMatch(/the proxy 127.0.0.1:\d+: .*Authentication failed/);
    expect(refusal).not.toContain("marker");
  });
});

describe("host keys", () => {
  it("records a new host, and refuses its changed key before any login", async (context) => {
    const { node, as } = await open(context);
    await as()(WHO);
    expect(node.read("known_hosts")).toContain(
      `[127.0.0.1]:${node.port} ${node.read("host_ed25519.pub").slice(0, 60)}`,
    );
    node.newKey("host_ed25519");

    await expect(as({ password: node.password })(WHO)).rejects.toThrow(/key has changed[\s\S]*line 1 .*ssh-keygen -f/);
    expect(node.read("log").match(/Accepted|Failed/g)).toHaveLength(1);
  });

  it("sends no password to a host that only Drover has seen, until its key is confirmed", async (context) => {
    const { node, as } = await open(context);
    const ssh = { private_key: null, password: node.password };
    const withheld = /password was not sent[\s\S]*SHA256:.*delete the comment unconfirmed-by-drover from line 1/;

    await expect(as(ssh, { PROXMOX_VE_INSECURE: "true" })(WHO)).rejects.toThrow(withheld);
    expect(await as({ password: node.password })(WHO)).toBe("root\n");
    await expect(as({ ...ssh, private_key: node.newKey("other") })(WHO)).rejects.toThrow(withheld);
    expect(node.read("log")).not.toMatch(/(Accepted|Failed) (password|keyboard)/);

    expect(await as({ ...ssh, insecure: true })(WHO)).toBe("root\n");
    node.write("known_hosts", node.read("known_hosts").replace("unconfirmed-by-drover", ""));
    expect(await as(ssh)(WHO)).toBe("root\n");
  });

  it("reads hashed names, other key types and revocations", async (context) => {
    const { node, as } = await open(context);
    node.write("known_hosts", `# ours\r\n[127.0.0.1]:${node.port} ${node.read("host_ecdsa.pub")}`);
    execFileSync(node.at("bin/ssh-keygen"), ["-H", "-f", node.at("known_hosts")], { stdio: "ignore" });
    const hashed = node.read("known_hosts");

    await as()(WHO);
    expect(node.read("known_hosts")).toBe(hashed);
    node.newKey("host_ecdsa", "ecdsa");
    await expect(as()(WHO)).rejects.toThrow("has changed");
    node.write("known_hosts", `@revoked * ${node.read("host_ed25519.pub")}`);
    await expect(as()(WHO)).rejects.toThrow("is revoked");
  });
});

describe("commands", () => {
  it.for(["root", "ops"])(
    "hands any text to the program as it is, under the shell of %s",
    async (username, context) => {
      const { node, as } = await open(context);
      const marks = fc.constantFrom(..."'\"\\$`;&|<>(){}[]*?~#!= \t\n%aé");
      const words = [
        ...[
          "",
          "$(touch made)",
          "`touch made`",
          "; touch made",
          "' ; touch made ; '",
          "\\' ; touch made #",
          "a\ntouch made",
        ],
        ...fc.sample(fc.string({ unit: marks }), { seed: 1, numRuns: 300 }),
      ];

      const printed = await as({ username })(["printf", "%s\\0", ...words], { sudo: true });

      expect(printed.split("\0").slice(0, -1)).toEqual(words);
      expect(existsSync(node.at("made"))).toBe(false);
      expect(node.read("sudo.log").startsWith("-n -- printf")).toBe(username === "ops");
    },
  );

  it("reports a failure with its output, and says when sudo is the cause", async (context) => {
    const { node, as } = await open(context);
    await expect(as()(["ls", "absent"])).rejects.toThrow(/ls as root@.* status 2\n.*No such file/);
    node.write("no-sudo", "");
    await expect(as({ username: "ops" })(WHO, { sudo: true })).rejects.toThrow("needs sudo without a password");
  });
});

describe("snippets", () => {
  const FILE = "proxmox_virtual_environment_file";
  const snippet = (file_name: string, data: string, more: Values = {}) => ({
    node_name: "pve",
    datastore_id: "local",
    content_type: "snippets",
    source_raw: [{ file_name, data }],
    ...more,
  });

  it("are refused at plan when SSH is not set up", async () => {
    const cluster = await driver();
    const { text } = await cluster.resource(FILE).planFailing(snippet("a.yaml", "a"));
    expect(text).toMatch(/needs SSH[\s\S]*Add an ssh block/);
    expect(writes(cluster.sim)).toEqual([]);
  });

  it("are written, replaced, imported and deleted", async (context) => {
    const node = await sshd(context);
    const cluster = await driver({ cluster: node.cluster, arguments: node.arguments({ username: "ops" }) });
    node.mirror(cluster.sim);
    const name = "it's $(touch made).yaml";

    const file = await cluster.create(FILE, snippet(name, "one", { file_mode: "0750" }));
    expect(statSync(node.at(`storage/snippets/${name}`)).mode & 0o777).toBe(0o750);
    expect(node.read("sudo.log")).toContain(`-n -- tee ${node.at("storage/snippets")}/${name}`);
    await file.expectEmptyPlan();

    node.write("no-sudo", "");
    expect((await file.apply(snippet(name, "two"))).planned.id).toBe(`local:snippets/${name}`);
    expect(node.read(`storage/snippets/${name}`)).toBe("two");

    const imported = await cluster.import(FILE, `pve/local:snippets/${name}`);
    expect((await imported.apply(snippet(name, "three"))).action).toBe("update");
    expect(node.read(`storage/snippets/${name}`)).toBe("three");
    await imported.expectEmptyPlan();
    await imported.destroy();
    expect(cluster.sim.file(`local:snippets/${name}`)).toBeUndefined();
    expect((await file.planFailing(snippet("../../a", "a"))).text).toContain("Leave out any folder");
  });

  it("arrive whole from the executable, by every way of logging in", async (context) => {
    const node = await sshd(context);
    const work = await tofu.workspace({ cluster: node.cluster });
    node.mirror(work.sim);
    const proxy = await socksProxy(node.port);
    const key = `private_key = ${JSON.stringify(node.privateKey)}`;
    const ways = {
      key,
      sftp: key,
      password: `password = "${node.password}"\ninsecure = true`,
      agent: `agent = true\nagent_socket = "${await node.agent()}"`,
      socks: `${key}\nsocks5_server = "${proxy.address}"`,
    };
    const data = "0123456789abcde\n".repeat(2 ** 16);
    const blocks = Object.entries(ways).map(
      ([way, login]) => `
        provider "proxmox" {
          alias            = "${way}"
          known_hosts_file = "${node.at("known_hosts")}"
          ssh {
            username = "ops"
            ${login}
            node {
              name    = "pve"
              address = "127.0.0.1"
              port    = ${node.port}
            }
          }
        }
        resource "${FILE}" "${way}" {
          provider     = proxmox.${way}
          node_name    = "pve"
          datastore_id = "local"
          upload_mode  = "${way === "sftp" ? "sftp" : "stream"}"
          source_file {
            path      = "data.yaml"
            file_name = "${way}.yaml"
          }
        }`,
    );
    work.write({ "main.tf": blocks.join("\n"), "data.yaml": data });

    await work.apply();

    for (const way of Object.keys(ways)) expect(node.read(`storage/snippets/${way}.yaml`) === data, way).toBe(true);
    expect(proxy.asked.length).toBeGreaterThan(0);
    node.newKey("host_ed25519");
    work.write({ "data.yaml": "changed" });
    const { errors } = await work.applyFailing(undefined, `-target=${FILE}.key`);
    expect(errors[0]?.summary).toContain("its host key has changed");
  });
});
