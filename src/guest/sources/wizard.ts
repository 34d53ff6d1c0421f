/** What Proxmox's own wizard gives a new VM, where the API's defaults are worse. None of it becomes ours. */
import type { Config } from "../../pve/formats/guest-config.ts";
import { isUnknown } from "../../schema/values.ts";
import { hasOptions, type Wishes, wishedText } from "../wishes.ts";

const isX86 = (keys: Wishes): boolean => (wishedText(keys.arch) ?? "x86_64") === "x86_64";

/** An OS type that is not known yet may be this one, so a plan must not refuse for want of what it brings. */
function mayBeWindows11(keys: Wishes): boolean {
  const wish = keys.ostype;
  return isX86(keys) && !!wish && !hasOptions(wish) && (wish.value === "win11" || isUnknown(wish.value));
}

export function wizardSettings(keys: Wishes): Config {
  const tooOld = ["w2k", "wxp"].includes(wishedText(keys.ostype) ?? "");
  return {
    memory: "2048",
    ...(isX86(keys) && { cpu: "x86-64-v2-AES" }),
    ...(!tooOld && { scsihw: "virtio-scsi-single" }),
    ...(mayBeWindows11(keys) && { memory: "4096", machine: "q35", bios: "ovmf" }),
  };
}

/** The small disks that Windows 11 does not install without, unless the configuration speaks of them. */
export function wizardDrives(keys: Wishes, storage: string): Config {
  if (!mayBeWindows11(keys)) return {};
  const uefi = (wishedText(keys.bios) ?? "ovmf") === "ovmf";
  return {
    ...(uefi && !keys.efidisk0 && { efidisk0: `${storage}:1,efitype=4m,pre-enrolled-keys=1` }),
    ...(!keys.tpmstate0 && { tpmstate0: `${storage}:1,version=v2.0` }),
  };
}
