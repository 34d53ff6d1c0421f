import { flag, text, textList, textSet } from "../../../guest/declare.ts";
import type { Guest } from "../../../guest/guest.ts";
import type { SourceSpec } from "../../../guest/intent.ts";
import { amend } from "../../../guest/intent.ts";
import type { PrivateData } from "../../../guest/private-data.ts";
import { nameFault, nameserversFault, tagsFault } from "../../../resources/guests/checks.ts";
import { tagsCodec, wordsCodec } from "../../../resources/guests/codecs.ts";
import type { Reporter } from "../../../schema/diagnostics.ts";
import { known, plannedFrom, surely } from "../../../schema/planned.ts";
import type { Change } from "../../../schema/resource.ts";
import {
  isKnown,
  isUnknown,
  numberIfKnown,
  textIfKnown,
  UNKNOWN,
  type Unknown,
  type Values,
  valueAt,
} from "../../../schema/values.ts";
import { spacedCodec, wordCodec } from "../guest/codecs.ts";
import * as shared from "../guest/common.ts";
import { amount, block, choice, count, type Field, type Fields, fraction, toggle, word } from "../guest/declare.ts";
import { telmateDialect } from "../guest/dialect.ts";
import { itemsAt } from "../guest/survey.ts";
import { invalid } from "../guest/validate.ts";
import { credentials, credentialsOf, feature, warnOfCredentialsOnClone } from "./common.ts";
import { deviceFields, outlineDevices, validateDevices } from "./guest-devices.ts";

const eitherFeatures: Fields = {
  nesting: feature("Containers inside it.", "nesting"),
  fuse: feature("FUSE file systems.", "fuse"),
  create_device_nodes: feature("Making device nodes.", "mknod"),
};

const mountable = (name: string): Field =>
  toggle(`Mounting \`${name}\` file systems.`, {
    option: "mount",
    token: true,
    default: false,
    codec: wordCodec(name),
  });

const fields: Fields = {
  ...shared.common,
  guest_id: shared.vmId,
  target_nodes: shared.targetNodes,
  name: word("Its host name. If dropped, it stays.", { api: "hostname", sticky: true, check: nameFault }),
  description: shared.description,
  tags: textSet("Its tags.", { api: "tags", codec: tagsCodec, check: tagsFault }),
  template: block(
    "The system archive that it is made from. It is used only at creation.",
    {
      storage: text("The storage that holds it.", { required: true }),
      file: text("Its file name.", { required: true }),
    },
    { api: false },
  ),
  clone: block(
    "The container to clone. Naming another replaces this one.",
    {
      id: count("Its VMID.", { replace: true }),
      name: word("Its name, in place of the VMID.", { replace: true }),
      linked: flag("Makes a linked clone.", { default: false, replace: true }),
      storage: word("The storage for a full clone's volumes. It is used only at creation."),
    },
    { api: false },
  ),
  privileged: flag("Runs it with the host's users. This is the default. Changing it replaces the container.", {
    api: false,
  }),
  unprivileged: flag("Maps its users to unprivileged ones of the host. Changing it replaces the container.", {
    api: false,
  }),
  ...credentials,
  os: word("Its distribution.", { output: true }),
  cpu_architecture: word("Its architecture.", { output: true }),

  power_state: choice("`running` or `stopped`.", ["running", "stopped"], { default: "running" }),
  start_at_node_boot: shared.startAtBoot,
  startup_shutdown: shared.startupShutdown,
  ...shared.rebooting,

  cpu: block("Its share of the processors.", {
    cores: amount("The cores that it may use; 0 is all.", { api: "cores", default: 0, max: 8192 }),
    limit: fraction("The most CPU time that it gets, in cores; 0 is no limit.", {
      api: "cpulimit",
      default: 0,
      serverDefault: 0,
    }),
    units: amount("Its weight against other guests.", { api: "cpuunits", default: 100, implied: 100 }),
  }),
  memory: count("Its memory, in MiB.", { api: "memory", default: 512, serverDefault: 512, min: 16 }),
  swap: count("Its swap space, in MiB.", { api: "swap", default: 512, serverDefault: 512 }),
  dns: block("Its name resolution. By default, the node's.", {
    nameserver: textList("Its DNS servers.", { api: "nameserver", codec: wordsCodec, check: nameserversFault }),
    searchdomain: word("Its DNS search domains.", { api: "searchdomain", codec: spacedCodec }),
  }),
  features: block(
    "What it may do beyond the usual. Only `root@pam` can change any but `nesting`.",
    {
      privileged: block("For a privileged container.", {
        ...eitherFeatures,
        nfs: mountable("nfs"),
        smb: mountable("cifs"),
      }),
      unprivileged: block("For an unprivileged one.", {
        ...eitherFeatures,
        keyctl: feature("The `keyctl` call.", "keyctl"),
      }),
    },
    { api: "features" },
  ),
  ...deviceFields,
};

const isUnprivileged = (values: Values): boolean =>
  values.unprivileged === true || (values.privileged === false && values.unprivileged === null);

function sourceOf(values: Values): SourceSpec | Unknown {
  if (!isKnown(values.clone) || !isKnown(values.template)) return UNKNOWN;
  const [clone] = itemsAt(values, "clone");
  if (clone) {
    const [name, storage] = ["name", "storage"].map((each) => textIfKnown(clone, each)?.trim() || undefined);
    const linked = valueAt(clone, "linked") === true;
    return {
      type: "clone",
      orGuest: true,
      vmId: numberIfKnown(clone, "id") || undefined,
      name,
      linked,
      storage,
      path: ["clone"],
    };
  }
  const [storage, file = ""] = ["storage", "file"].map((name) => textIfKnown(values, "template", 0, name)?.trim());
  const volume = file.includes(":") ? file : `${storage}:vztmpl/${file.replace(/^\/?(?:vztmpl\/)?/, "")}`;
  return {
    type: "archive",
    volume,
    ...credentialsOf(values),
    unprivileged: isUnprivileged(values),
    path: ["template"],
  };
}

function validate(config: Values, report: Reporter): void {
  validateDevices(config, report);
  if (config.privileged === true && config.unprivileged === true) {
    invalid(report, ["privileged"], "It cannot be set together with unprivileged. Remove one of the two.");
  }
  const [clone] = itemsAt(config, "clone");
  if (clone && !valueAt(clone, "id") && !valueAt(clone, "name"))
    invalid(report, ["clone", 0], "Name the source, with id or name.");
}

function prepare(change: Change, { seen }: PrivateData, report: Reporter): void {
  const { prior, config, planned } = change;
  if (!prior) {
    if (itemsAt(config, "clone").length > 0) warnOfCredentialsOnClone(config, report);
    if (![config.clone, config.template].every((each) => Array.isArray(each) && each.length === 0)) return;
    report.error("A new container needs a source", "Add a template block, or a clone block.", ["template"]);
    return;
  }
  const named = ["privileged", "unprivileged"].filter((name) => config[name] !== null);
  const actual = seen ? seen.config.unprivileged === "1" : isUnprivileged(prior);
  const differs = named.some((name) => isUnknown(config[name])) || isUnprivileged(config) !== actual;
  if (differs)
    change.replace = [
      ...change.replace,
      ...named.filter((name) => planned[name] !== prior[name]).map((name) => [name]),
    ];
}

function outline(guest: Guest): Values {
  const privilege = guest.config.unprivileged === "1" ? "unprivileged" : "privileged";
  return {
    ...outlineDevices(guest),
    [privilege]: true,
    cpu: [{}],
    dns: "nameserver" in guest.config || "searchdomain" in guest.config ? [{}] : [],
    features: "features" in guest.config ? [{ [privilege]: [{}] }] : [],
    startup_shutdown: "startup" in guest.config ? [{}] : [],
  };
}

export const lxcGuestDialect = telmateDialect({
  kind: "lxc",
  description:
    "An LXC container, in Telmate's newer form.\n\nA clone keeps what its template has and the configuration does not mention.",
  fields,
  vmIdAttribute: "guest_id",
  needsVersion: true,
  ...{ outline, prepare, validate },
  source: sourceOf,
  creationInputs: ({ prior, planned }) => {
    const [before, after] = [prior, planned].map((values) => valueAt(values, "template", 0));
    return [{ path: ["template"], before: before ?? null, after: after ?? null, onChange: "refuse" }];
  },
  // Telmate stores 0 here, and so replaces the container at every apply.
  upgrade: (state) => ({
    ...state,
    guest_id: state.guest_id === 0 ? Number(String(state.id).split("/").at(-1)) : (state.guest_id ?? null),
  }),
  refine: (intent, values, { config, data }) => {
    const stopped = textIfKnown(values, "power_state")?.trim() === "stopped";
    const state = plannedFrom([values.power_state], () => (stopped ? "stopped" : "running"));
    const left = data.imported && config?.power_state === null;
    return amend(intent, {
      desired: { power: left ? known("unmanaged") : state },
      creation: { start: surely(state, "running") },
    });
  },
  outputs: ({ guest }) => ({
    power_state: guest.running ? "running" : "stopped",
    reboot_required: Object.keys(guest.pending).length > 0,
    os: guest.config.ostype ?? "",
    cpu_architecture: guest.config.arch ?? "amd64",
  }),
  forecast: ({ prior }, { intent }): Values =>
    surely(intent.desired.power, "unmanaged") ? { power_state: valueAt(prior, "power_state") } : {},
});
