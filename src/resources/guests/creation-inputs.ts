import { noun } from "../../guest/guest.ts";
import { isAdopting, type PrivateData } from "../../guest/private-data.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import type { Change } from "../../schema/resource.ts";
import { equal, formatPath, isKnown, isUnknown, type Value } from "../../schema/values.ts";
import type { CreationInput, GuestDialect } from "./dialect.ts";
import { REPLACE_ON_SOURCE_CHANGE } from "./shared-attributes.ts";

/**
 * An edit of what Proxmox takes only at creation replaces the guest or is refused, unless the configuration says to
 * keep the guest. `choice` is the value of `replace_on_source_change`.
 */
export function judgeCreationInputs(
  dialect: GuestDialect,
  change: Change,
  choice: Value,
  data: PrivateData,
  report: Reporter,
): void {
  const { prior } = change;
  const edited = ((prior && dialect.creationInputs?.({ ...change, prior }, data)) ?? []).filter((input) =>
    isEdited(input, data),
  );
  if (edited.length === 0 || choice === false) return;
  if (isUnknown(choice)) {
    const detail = "It decides whether this plan destroys the guest. Give it a value that is known at plan.";
    report.error(`${REPLACE_ON_SOURCE_CHANGE} is not known yet`, detail, [REPLACE_ON_SOURCE_CHANGE]);
    return;
  }
  const replaces = ({ onChange, before, after }: CreationInput): boolean =>
    choice === true || (onChange === "replace" && before !== null && after !== null);
  change.replace = [...change.replace, ...edited.filter(replaces).map(({ path }) => path)];
  if (change.replace.length > 0) return;
  const guest = noun(dialect.kind);
  const remedy = [
    "Undo the edit, or add one of these lines:",
    `  ${REPLACE_ON_SOURCE_CHANGE} = true    # destroys the ${guest} with its disks, and makes a new one`,
    `  ${REPLACE_ON_SOURCE_CHANGE} = false   # keeps the ${guest} as it is, and only records the edit`,
  ].join("\n");
  for (const { path, after } of edited) {
    const name = formatPath(path);
    if (isKnown(after)) report.error(`${name} cannot be changed`, `Proxmox uses it only at creation. ${remedy}`, path);
    else
      report.warn(
        `${name} may change`,
        `Proxmox uses it only at creation, so the apply will refuse another value. ${remedy}`,
        path,
      );
  }
}

/** What an import or a peer left out of the state is adopted. Deleting a source is harmless. */
function isEdited({ before, after, credential }: CreationInput, data: PrivateData): boolean {
  if (equal(before, after)) return false;
  if (before === null) return !isAdopting(data);
  return after !== null || credential === true;
}
