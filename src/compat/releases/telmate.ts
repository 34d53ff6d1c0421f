import { matching } from "../../objects/matching.ts";
import { type Attributes, text, types } from "../../schema/attributes.ts";
import { isZero } from "../../schema/meaning.ts";
import { isList, type Value } from "../../schema/values.ts";
import { amended, converted, current, gone, withDefault, withType } from "./differences.ts";
import type { Era } from "./era.ts";
import type { Difference } from "./view.ts";

const VM = "proxmox_vm_qemu";

const isModel = (value: Value = null): boolean => !isList(value) && !isZero(value);

/** `cpu` names the model. `usual` holds the model when neither name is written. */
function cpuAsText(usual: "cpu" | "cpu_type"): Difference {
  return {
    declare: ({ cpu_type }): Attributes => (cpu_type ? { cpu: { ...cpu_type, deprecated: undefined } } : {}),
    toPresent: ({ cpu = null }) => ({ cpu: [], ...(isModel(cpu) && { cpu_type: cpu }) }),
    toOld({ cpu_type: model }, like) {
      const name = isModel(like.cpu) ? "cpu" : isModel(like.cpu_type) ? "cpu_type" : usual;
      const kept = { cpu: isList(like.cpu) ? null : (like.cpu ?? null), cpu_type: like.cpu_type ?? null };
      return model === undefined ? kept : { ...kept, [name]: model };
    },
  };
}

const switchFault = matching(/^(?:[01]|true|false)$/, "1 or 0");
const isOn = (value: Value): boolean => ["1", "true"].includes(String(value));

/** Telmate never sent its default of 0, so a disk that omits it is backed up. */
const backupAsNumber = converted("backup", text("1 includes it in backups.", { default: "1", check: switchFault }), {
  toPresent: isOn,
  toOld: (on) => (on ? "1" : "0"),
});

const ssdAsFlag = converted("ssd", text("Presents it as an SSD.", { check: switchFault }), {
  toPresent: (on) => Number(isOn(on)),
  toOld: (on) => String(on === 1),
});

const mtuAsText = converted("mtu", text("Its MTU.", { check: matching(/^\d*$/, "a number") }), {
  toPresent: (mtu) => (mtu === "" ? null : Number(mtu)),
  toOld: String,
});

const usbByPosition: Difference = {
  declare: (present) => ({
    ...amended(present, "id", { required: false }),
    ...amended(present, "host", { deprecated: undefined }),
  }),
  toPresent: ({ id }, index) => ({ id: id ?? index }),
  toOld: (_, like) => ({ id: like.id ?? null }),
};

const storageType = gone("storage_type", text("What Telmate last stored here.", { output: true }));
const importFrom = gone("import_from", text("Without effect.", { deprecated: "It has no effect, as in Telmate." }));
const noComment: Difference = { declare: (present) => amended(present, "comment", { default: undefined }) };

export const telmateEras: readonly Era[] = [
  { resource: VM, before: "3.0.1-rc5", ...cpuAsText("cpu") },
  { resource: VM, from: "3.0.1-rc5", before: "3.0.1-rc9", ...cpuAsText("cpu_type") },
  { resource: VM, before: "3.0.1-rc5", ...current("hostpci") },
  { resource: VM, before: "3.0.1-rc9", ...current("cores", "sockets", "numa", "vcpus", "cpu_type") },
  { resource: VM, before: "3.0.2-rc02", ...current("desc") },
  { resource: VM, before: "3.0.2-rc06", ...current("onboot", "startup") },
  { resource: VM, before: "3.0.2-rc08", ...current("vm_state") },
  { resource: VM, before: "3.0.1-rc5", within: ["usb"], ...usbByPosition },
  { resource: VM, before: "2.9.13", within: ["disk"], ...backupAsNumber },
  { resource: VM, before: "2.6.7", within: ["disk"], ...ssdAsFlag },
  { resource: VM, before: "3.0.1-rc2", within: ["disk"], ...storageType },
  { resource: VM, from: "3.0.1-rc1", before: "3.0.1-rc2", within: ["disk"], ...importFrom },
  { resource: VM, before: "3.0.1-rc2", ...withType("disk_gb", types.number) },
  { resource: VM, from: "3.0.1-rc1", before: "3.0.1-rc7", ...withType("target_nodes", types.list(types.string)) },
  { resource: VM, before: "2.9.1", ...withDefault("onboot", true) },
  { resource: VM, before: "2.9.13", ...withDefault("qemu_os", "l26") },
  { resource: VM, before: "3.0.2-rc05", ...withDefault("automatic_reboot_severity", "warning") },
  { resource: "proxmox_lxc", before: "2.9.6", within: ["network"], ...mtuAsText },
  { resource: "proxmox_lxc", before: "2.9.8", ...withDefault("swap", 512) },
  { resource: "proxmox_lxc", from: "2.9.8", before: "3.0.1-rc1", ...withDefault("cores", 1) },
  { resource: "proxmox_pool", before: "3.0.1-rc6", ...noComment },
];
