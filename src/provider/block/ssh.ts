import { join } from "node:path";
import { parseProxy } from "../../net/proxy.ts";
import type { Login } from "../../pve/client/settings.ts";
import { PveError } from "../../pve/errors.ts";
import type { Shell, SshSettings } from "../../pve/ssh/shell.ts";
import { isList, numberAt, textAt, valueAt } from "../../schema/values.ts";
import { passwordOf, refuse, type Setting, type Sources } from "./sources.ts";

/** The SSH library is loaded by the first command. */
export function shellOf(sources: Sources, login: Login): Shell {
  const settings = sshSettings(sources, login);
  const missing = whatIsMissing(settings, sources.flag("ssh", 0, "agent"));
  const load = async (): Promise<typeof import("../../pve/ssh/run.ts")> => {
    if (missing) throw new PveError("invalid", `SSH is not set up\n${missing}`);
    return import("../../pve/ssh/run.ts");
  };
  return {
    missing,
    run: async (...given) => (await load()).runOn(settings, ...given),
    put: async (...given) => (await load()).putOn(settings, ...given),
  };
}

function sshSettings(sources: Sources, login: Login): SshSettings {
  const get = (name: string): Setting | undefined => sources.get("ssh", 0, name);
  const inherited = login.kind === "password" ? login : undefined;
  const [password, knownHosts] = [get("password"), sources.get("known_hosts_file")];
  const nodes = valueAt(sources.config, "ssh", 0, "node");
  const pipe = process.platform === "win32" ? "\\\\.\\pipe\\openssh-ssh-agent" : undefined;
  return {
    username: get("username")?.text ?? inherited?.user.replace(/@[^@]*$/, ""),
    password: password ? passwordOf(password) : inherited?.password,
    privateKey: get("private_key")?.text.replace(/^[ \t]+|\r/gm, ""),
    agent: sources.flag("ssh", 0, "agent") ? (get("agent_socket")?.text ?? pipe) : undefined,
    agentForwarding: sources.flag("ssh", 0, "agent_forwarding"),
    proxy: socksProxy(get("socks5_server"), get("socks5_username"), get("socks5_password")),
    addressSource: textAt(sources.config, "ssh", 0, "node_address_source") === "dns" ? "dns" : "api",
    nodes: (isList(nodes) ? nodes : []).map((node) => ({
      name: textAt(node, "name")?.trim() ?? "",
      address:
        textAt(node, "address")
          ?.trim()
          .replace(/^\[|\]$/g, "") ?? "",
      port: numberAt(node, "port") ?? 22,
    })),
    knownHosts: knownHosts ? sources.file(knownHosts) : join(sources.home, ".ssh", "known_hosts"),
    // PROXMOX_VE_INSECURE is often set once for a whole shell, and speaks only of the API's certificate.
    insecure: get("insecure") ? sources.flag("ssh", 0, "insecure") : sources.config.insecure === true,
  };
}

function socksProxy(server?: Setting, user?: Setting, password?: Setting): URL | undefined {
  if (!server) return undefined;
  const proxy = parseProxy(`socks5://${server.text.replace(/^socks5h?:\/\//i, "")}`);
  if (!proxy) throw refuse(server, "Write host:port.");
  if (user) proxy.username = encodeURIComponent(user.text);
  if (password) proxy.password = encodeURIComponent(passwordOf(password));
  return proxy;
}

function whatIsMissing(
  { username, password, privateKey, agent }: SshSettings,
  wantsAgent: boolean,
): string | undefined {
  if (username && (password || privateKey || agent)) return undefined;
  if (username && wantsAgent) return "ssh.agent is set, but there is no agent: start one, or set ssh.agent_socket.";
  return 'Add an ssh block to the provider, with a username and one of agent, private_key or password: ssh { username = "root", agent = true }.';
}
