/** What a cluster file may hold. */
import { MiB } from "../core/text.ts";
import type { Behaviour, CommandBehaviour, FileBehaviour } from "../guests/behaviour.ts";
import type { DirectoryDescription, UrlDescription } from "../model/outside.ts";
import { STORAGE_TYPES } from "../model/storage-types.ts";
import {
  type CallDescription,
  type ClusterDescription,
  DescriptionError,
  type FileDescription,
  type GuestDescription,
  type NodeDescription,
  type StorageDescription,
} from "./description.ts";
import { FAULT_KINDS, type Fault, type LockTarget } from "./faults.ts";
import {
  flag,
  listOf,
  mapOf,
  matching,
  number,
  oneOf,
  record,
  refuse,
  required,
  type Shape,
  scalar,
  size,
  text,
  wordsOf,
} from "./shapes.ts";

const milliseconds = number(0, Infinity, false);
const vmid = number(100, 999_999_999);
const status = number(200, 599);
const method = oneOf(["GET", "POST", "PUT", "DELETE"]);
const nodeName = matching(/^[a-z\d]([a-z\d-]*[a-z\d])?$/i, "a host name of letters, digits and dashes");
const contents = wordsOf(oneOf(["images", "rootdir", "iso", "vztmpl", "import", "snippets", "backup", "none"]));

const apiPath: Shape<string> = (value, keys) =>
  matching(/^[/*].*/, "a path such as /nodes/pve/qemu")(value, keys).replace(/^\/api2\/json|(?<=.)\/+$/g, "");

function distinct<T>(key: keyof T & string, item: Shape<T>): Shape<T[]> {
  return (value, keys) => {
    const items = listOf(item)(value, keys);
    const again = items.findIndex((each, index) => items.findIndex((other) => other[key] === each[key]) < index);
    if (again >= 0) throw new DescriptionError([...keys, again, key], `${items[again]?.[key]} is listed twice`);
    return items;
  };
}

const node = record<NodeDescription>({
  name: required(nodeName),
  cpus: number(1, 8192),
  memory: (value, keys) =>
    size(value, keys) >= 16 * MiB ? size(value, keys) : refuse(value, keys, "a size with its unit, such as 64G"),
  address: matching(/^[\da-f.:]+$/i, "an IP address without a prefix length"),
  nics: wordsOf(text),
  bridges: wordsOf(text),
  unlistedBridges: wordsOf(text),
  online: flag,
  maintenance: flag,
  joined: flag,
});

const storage = record<StorageDescription>({
  id: required(matching(/^[a-z][\w.-]*[a-z\d]$/i, "a storage ID such as local-zfs")),
  type: required(oneOf(Object.keys(STORAGE_TYPES))),
  content: required((value, keys) => contents(value, keys).join(",")),
  shared: flag,
  nodes: wordsOf(nodeName),
  size,
  options: mapOf(scalar),
  away: (value, keys) => (Array.isArray(value) ? listOf(nodeName)(value, keys) : flag(value, keys)),
  files: listOf(record<FileDescription>({ name: required(text), text, size, diskSize: size })),
});

const guest = record<GuestDescription>({
  vmid: required(vmid),
  type: oneOf(["qemu", "lxc"]),
  node: nodeName,
  config: mapOf(scalar),
  template: flag,
  running: flag,
  ha: flag,
  count: number(1, 100_000),
});

const call = record<CallDescription>({
  method: required(method),
  path: required(apiPath),
  params: mapOf((value, keys) => (Array.isArray(value) ? listOf(scalar)(value, keys) : scalar(value, keys))),
});

const command = record<CommandBehaviour>({
  output: text,
  errorOutput: text,
  exitCode: number(0, 255),
  signal: number(1, 64),
  ms: milliseconds,
  afterMs: milliseconds,
});

const lateFile = record<FileBehaviour>({ text: required(text), afterMs: milliseconds });

const behaviour = record<Partial<Behaviour>>({
  bootMs: milliseconds,
  agent: oneOf(["ready", "late", "dead", "absent"]),
  agentMs: milliseconds,
  dhcp: oneOf(["ipv4", "ipv6", "both", "none"]),
  dhcpMs: milliseconds,
  interfaces: mapOf(matching(/^[\da-f.:]+\/\d+$/i, "an address with its prefix length, such as 172.17.0.1/16")),
  deaf: flag,
  shutdownMs: milliseconds,
  cloudInit: oneOf(["done", "degraded", "error", "running", "disabled", "absent"]),
  cloudInitMs: milliseconds,
  frozenMs: milliseconds,
  commands: mapOf(command),
  files: mapOf((value, keys) => (typeof value === "object" ? lateFile(value, keys) : text(value, keys))),
});

const url = record<UrlDescription>({
  url: required(matching(/^https?:\/\/\S+$/i, "an http or https URL")),
  status,
  text,
  gzip: flag,
  size,
  diskSize: size,
  checksum: text,
});

type DirectoryUser = NonNullable<DirectoryDescription["users"]>[number];

const directory = record<DirectoryDescription>({
  server: required(text),
  users: listOf(record<DirectoryUser>({ name: required(text), password: text, groups: wordsOf(text) })),
});

const lockKeys = record<{ guest?: number; storage?: string; node?: string; name?: string }>({
  guest: vmid,
  storage: text,
  node: nodeName,
  name: text,
});

const lock: Shape<LockTarget> = (value, keys) => {
  const { guest, storage, node, name } = lockKeys(value, keys);
  const [target, other] = [guest && { guest }, storage && { storage, node }, name && { name }].filter((each) => !!each);
  if (!target || other) throw new DescriptionError(keys, "give one of guest, storage and name");
  return target;
};

export const fault: Shape<Fault> = record<Fault>({
  kind: required(oneOf(Object.keys(FAULT_KINDS) as Fault["kind"][])),
  method,
  path: apiPath,
  params: mapOf((value, keys) => (typeof value === "boolean" ? Number(value) : text(value, keys))),
  skip: number(0),
  times: (value, keys) => (/^(always|\.?inf(inity)?)$/i.test(text(value, keys)) ? Infinity : number(1)(value, keys)),
  performed: flag,
  message: text,
  status,
  body: text,
  ms: milliseconds,
  lock,
});

/** The settings that the command line has too. */
export const settings = {
  pve: oneOf([8, 9]),
  timeScale: number(0, 1000, false),
  latency: number(0, 3_600_000, false),
  profile: oneOf(["fast", "real"]),
};

export const cluster: Shape<ClusterDescription> = record<ClusterDescription>({
  extends: oneOf(["lab", "bare"]),
  name: text,
  ...settings,
  haRoundMs: milliseconds,
  quorum: flag,
  nodes: distinct("name", node),
  storages: distinct("id", storage),
  setup: listOf(call),
  guests: distinct("vmid", guest),
  finish: listOf(call),
  behaviours: mapOf(behaviour),
  urls: listOf(url),
  directories: listOf(directory),
  cpuModels: listOf(text),
  faults: listOf(fault),
});
