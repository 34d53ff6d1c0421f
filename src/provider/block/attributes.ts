import { tagsFault } from "../../resources/guests/checks.ts";
import { blocks, flag, integer, type StateOf, text, textList, textMap } from "../../schema/attributes.ts";

const secret = { sensitive: true } as const;
const vmId = { min: 100, max: 999_999_999 } as const;

const own = {
  endpoints: textList(
    "Several nodes of one cluster, tried in order; the next takes over when one fails. Variable: `PROXMOX_VE_ENDPOINTS`, separated by commas.",
  ),
  ca_file: text(
    "A PEM file of the authorities to trust in place of the system's, such as the cluster's `pve-root-ca.pem`. Variable: `PROXMOX_VE_CA_FILE`.",
  ),
  fingerprint: text(
    "The SHA-256 fingerprint of the server's certificate, which is then trusted and no other. Separate several by commas. Variable: `PROXMOX_VE_FINGERPRINT`.",
  ),
  totp_secret: text(
    "The user's TOTP secret in Base32, from which one-time codes are made. Variable: `PROXMOX_VE_TOTP_SECRET`.",
    secret,
  ),
  requests_per_node: integer("How many requests go to one node at once; 6 if omitted.", { min: 1, max: 128 }),
  known_hosts_file: text(
    "Where SSH host keys are checked and first recorded; `~/.ssh/known_hosts` if omitted. Variable: `PROXMOX_VE_KNOWN_HOSTS_FILE`.",
  ),
};

const ssh = {
  username: text(
    "The account on the nodes; the API user without its realm if omitted. Variable: `PROXMOX_VE_SSH_USERNAME`.",
  ),
  password: text("Its password; the API password if omitted. Variable: `PROXMOX_VE_SSH_PASSWORD`.", secret),
  private_key: text("The text of a private key with no passphrase. Variable: `PROXMOX_VE_SSH_PRIVATE_KEY`.", secret),
  insecure: flag(
    "Whether the password may go to a host whose key is not known. If omitted, only with `insecure = true` in the provider block. Variable: `PROXMOX_VE_SSH_INSECURE`.",
  ),
  agent: flag("Whether to use the SSH agent's keys. Variable: `PROXMOX_VE_SSH_AGENT`."),
  agent_socket: text("The agent's socket. Variables: `PROXMOX_VE_SSH_AUTH_SOCK`, `SSH_AUTH_SOCK`."),
  agent_forwarding: flag(
    "Whether commands on the node can use the agent. Variable: `PROXMOX_VE_SSH_AGENT_FORWARDING`.",
  ),
  socks5_server: text("A SOCKS5 proxy for SSH, as `host:port`. Variable: `PROXMOX_VE_SSH_SOCKS5_SERVER`."),
  socks5_username: text("The user at that proxy. Variable: `PROXMOX_VE_SSH_SOCKS5_USERNAME`."),
  socks5_password: text("The password at that proxy. Variable: `PROXMOX_VE_SSH_SOCKS5_PASSWORD`.", secret),
  node_address_source: text("Where a node's address comes from: the `api`, if omitted, or `dns`.", {
    oneOf: ["api", "dns"],
  }),
  node: blocks("The address of a node, in place of looking it up.", {
    name: text("The node's name in the cluster.", { required: true }),
    address: text("Its host name or IP address.", { required: true }),
    port: integer("Its SSH port; 22 if omitted.", { min: 1, max: 65_535 }),
  }),
};

const bpg = {
  endpoint: text("A node's address, such as `https://pve.example.com:8006/`. Variable: `PROXMOX_VE_ENDPOINT`."),
  api_token: text("An API token, as `user@realm!name=secret`. Variable: `PROXMOX_VE_API_TOKEN`.", secret),
  username: text("The user to log in as, such as `root@pam`. Variable: `PROXMOX_VE_USERNAME`."),
  password: text("That user's password. Variable: `PROXMOX_VE_PASSWORD`.", secret),
  otp: text("A one-time code for that login. Variable: `PROXMOX_VE_OTP`."),
  auth_ticket: text("A ticket from an earlier login. Variable: `PROXMOX_VE_AUTH_TICKET`.", secret),
  csrf_prevention_token: text(
    "The CSRF token that came with that ticket. Variable: `PROXMOX_VE_CSRF_PREVENTION_TOKEN`.",
    secret,
  ),
  insecure: flag("Whether to accept any certificate. Prefer `fingerprint`. Variable: `PROXMOX_VE_INSECURE`."),
  min_tls: text("The oldest TLS version to accept, `1.0` to `1.3`; `1.2` if omitted. Variable: `PROXMOX_VE_MIN_TLS`."),
  tmp_dir: text("Where images are kept while they are unpacked and uploaded. Variable: `PROXMOX_VE_TMPDIR`."),
  default_tags: textList(
    "Tags that every VM and container of this provider gets beside its own. Its `tags` do not show them.",
    { check: tagsFault },
  ),
  random_vm_ids: flag("Whether automatic VMIDs are drawn at random rather than in order."),
  random_vm_id_start: integer("The lowest random VMID; 10000 if omitted.", vmId),
  random_vm_id_end: integer("The highest random VMID; 99999 if omitted.", vmId),
  ssh: blocks("SSH to the nodes, for snippets and the few other things that the API cannot do.", ssh, { maxItems: 1 }),
};

const telmate = {
  pm_api_url: text("A node's address. With it, the login and TLS settings are the `pm_` ones. Variable: `PM_API_URL`."),
  pm_api_token_id: text("An API token's name, as `user@realm!name`. Variable: `PM_API_TOKEN_ID`."),
  pm_api_token_secret: text("That token's secret. Variable: `PM_API_TOKEN_SECRET`.", secret),
  pm_user: text("The user to log in as. Variable: `PM_USER`."),
  pm_password: text("That user's password. Variable: `PM_PASS`.", secret),
  pm_otp: text("A one-time code for that login. Variable: `PM_OTP`."),
  pm_tls_insecure: flag("Whether to accept any certificate. Variable: `PM_TLS_INSECURE`."),
  pm_http_headers: text("Headers for every request, as `Name,value,Name,value`. Variable: `PM_HTTP_HEADERS`."),
  pm_proxy_server: text("A proxy for the API, as `http://host:port` or `socks5://host:port`. Variable: `PM_PROXY`."),
  pm_timeout: integer(
    "Seconds for an operation that has no timeout of its own; 1800 if omitted. Variable: `PM_TIMEOUT`.",
    { min: 0 },
  ),
  pm_parallel: integer("How many server tasks run at once; no limit if omitted.", { min: 1 }),
  pm_debug: flag("Whether requests are logged at level INFO rather than DEBUG. Variable: `PM_DEBUG`."),
  pm_log_enable: flag("Whether requests are also logged to `pm_log_file`."),
  pm_log_file: text("That file; `terraform-plugin-proxmox.log` if omitted."),
  pm_log_levels: textMap("Needless: the log has one source and one level."),
  pm_minimum_permission_check: flag(
    "Needless: nothing is demanded at start-up, and a refusal names the missing privilege.",
  ),
  pm_minimum_permission_list: textList("Needless, as is `pm_minimum_permission_check`."),
  pm_dangerously_ignore_unknown_attributes: flag(
    "Needless: settings that Drover does not know are always left as they are.",
  ),
};

/** One block takes every dialect's arguments, all optional. */
export const providerAttributes = { ...bpg, ...own, ...telmate };

export type Arguments = StateOf<typeof providerAttributes>;
