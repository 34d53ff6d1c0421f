import { storageOf } from "../../../pve/formats/guest-config.ts";
import type { Reporter } from "../../../schema/diagnostics.ts";
import {
  formatPath,
  isKnown,
  numberIfKnown,
  type Path,
  textIfKnown,
  type Values,
  valueAt,
} from "../../../schema/values.ts";
import type { Fields } from "./declare.ts";
import { isInUse, isWritten, survey, textOf } from "./survey.ts";

export function invalid(report: Reporter, path: Path, detail: string): void {
  report.error(`Invalid ${formatPath(path)}`, detail, path);
}

/** The rules that hold for every guest: one block for a slot, and one spelling for a setting. */
export function validateGuest(fields: Fields, config: Values, report: Reporter): void {
  const { devices, groups, members } = survey(fields, config);
  const doubles = devices.filter((device) => {
    const first = devices.find(({ slot }) => slot === device.slot);
    if (!device.slot || !first || first === device) return false;
    invalid(report, device.path, `${formatPath(first.path)} takes ${device.slot} too. Give one of them another slot.`);
    return true;
  });
  for (const group of doubles.length > 0 ? [] : groups) {
    const [first, ...others] = group.members.filter(
      (each) => isWritten(each, config) && textOf(each.field, each.value),
    );
    const text = first && textOf(first.field, first.value);
    const rival = others.find(
      ({ field, value }) => !(field.token && first?.field.token) && textOf(field, value) !== text,
    );
    if (first && rival) invalid(report, rival.path, `${formatPath(first.path)} sets that too. Remove one of the two.`);
  }
  for (const member of members.filter(({ device, path }) => device?.idle?.includes(String(path.at(-1))))) {
    const { field, value, path, device } = member;
    if (
      device?.demanded ||
      !isInUse(member) ||
      field.alias ||
      field.required ||
      /^(?:0|ignore|)$/.test(textOf(field, value))
    )
      continue;
    report.warn(
      `${formatPath(path)} has no effect`,
      `It does not apply to what ${device?.slot ?? "that slot"} holds. Remove it.`,
      path,
    );
  }
  for (const { key, option, members: gateways } of groups.filter((each) => /^gw6?$/.test(each.option ?? ""))) {
    const addresses =
      groups.find((each) => each.key === key && each.option === option?.replace("gw", "ip"))?.members ?? [];
    const gateway = gateways.find(isInUse);
    if (!gateway || addresses.some(({ value }) => !isKnown(value) || String(value).includes("/"))) continue;
    const detail = "A gateway goes only with a static address. Give one, or remove the gateway.";
    report.warn(`${formatPath(gateway.path)} has no address to go with`, detail, gateway.path);
  }
  for (const device of devices) {
    const given = (option: string) =>
      members.find((each) => each.device === device && each.key && each.field.option === option && isInUse(each));
    const [volume, storage] = [given("volume"), given("storage")];
    const holder = volume && storageOf(textOf(volume.field, volume.value));
    if (!holder || !storage || holder === textOf(storage.field, storage.value)) continue;
    invalid(report, storage.path, `The volume is on ${holder}. To move it, remove ${formatPath(volume.path)}.`);
  }
  if (textIfKnown(config, "target_node") && isInUseAt(config, "target_nodes")) {
    invalid(report, ["target_nodes"], "It cannot be set together with target_node. Remove one of the two.");
  }
  if (textIfKnown(config, "hagroup") && isKnown(config.hastate) && !textIfKnown(config, "hastate")) {
    invalid(report, ["hagroup"], 'It needs hastate, such as "started".');
  }
  const vmId = ["vmid", "guest_id"].find(
    (name) => (numberIfKnown(config, name) ?? 0) > 0 && Number(config[name]) < 100,
  );
  if (vmId) invalid(report, [vmId], "A VMID is at least 100. Leave it out to get a free one.");
}

function isInUseAt(config: Values, name: string): boolean {
  const value = valueAt(config, name);
  return Array.isArray(value) && value.length > 0;
}
