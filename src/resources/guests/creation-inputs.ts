import { noun } from "../../guest/guest.ts";
import { isAdopting, type PrivateData } from "../../guest/private-data.ts";
import type { SourceEdit } from "../../guest/rebuild/rebuild.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import type { Change } from "../../schema/resource.ts";
import { equal, formatPath, isKnown, isUnknown, type Value } from "../../schema/values.ts";
import type { CreationInput, GuestDialect } from "./dialect.ts";
import { REPLACE_ON_SOURCE_CHANGE } from "./shared-attributes.ts";

const REBUILD_ON_SOURCE_CHANGE = "rebuild_on_source_change";

function editedInputs(dialect: GuestDialect, change: Change, data: PrivateData): CreationInput[] {
  const { prior } = change;
  const inputs = (prior && dialect.creationInputs?.({ ...change, prior }, data)) ?? [];
  return inputs.filter((input) => isEdited(input, data));
}

/** What becomes of the edited inputs of a guest that is not replaced, if there are any. */
export function sourceEditOf(
  dialect: GuestDialect,
  change: Change,
  data: PrivateData,
): SourceEdit | "kept" | undefined {
  const edited = editedInputs(dialect, change, data);
  const renewed = change.planned[REBUILD_ON_SOURCE_CHANGE] === true ? edited.filter(({ renews }) => renews) : [];
  const [first] = renewed;
  if (!first) return edited.length > 0 ? "kept" : undefined;
  return {
    source: renewed.some(({ renews }) => renews === "source"),
    images: renewed.flatMap(({ renews }) => (typeof renews === "object" ? [renews.image] : [])),
    certain: renewed.every(({ after }) => isKnown(after)),
    path: first.path,
  };
}

/**
 * An edit of what Proxmox takes only at creation replaces the guest or is refused, unless the configuration says to
 * rebuild or keep the guest. `choice` is the value of `replace_on_source_change`.
 */
export function judgeCreationInputs(
  dialect: GuestDialect,
  change: Change,
  choice: Value,
  data: PrivateData,
  report: Reporter,
): void {
  const rebuilds = change.planned[REBUILD_ON_SOURCE_CHANGE];
  const edited = editedInputs(dialect, change, data).filter(({ renews }) => !(renews && rebuilds === true));
  const undecided = isUnknown(rebuilds) ? REBUILD_ON_SOURCE_CHANGE : isUnknown(choice) && REPLACE_ON_SOURCE_CHANGE;
  if (edited.length > 0 && undecided) {
    const detail = "It decides whether this plan destroys the guest's disks. Give it a value that is known at plan.";
    report.error(`${undecided} is not known yet`, detail, [undecided]);
    return;
  }
  if (edited.length === 0 || choice === false) return;
  const replaces = ({ onChange, before, after }: CreationInput): boolean =>
    choice === true || (onChange === "replace" && before !== null && after !== null);
  change.replace = [...change.replace, ...edited.filter(replaces).map(({ path }) => path)];
  if (change.replace.length > 0) return;
  const guest = noun(dialect.kind);
  const lines = [
    "Undo the edit, or add one of these lines:",
    `  ${REPLACE_ON_SOURCE_CHANGE} = true    # destroys the ${guest} with its disks, and makes a new one`,
    `  ${REPLACE_ON_SOURCE_CHANGE} = false   # keeps the ${guest} as it is, and only records the edit`,
  ];
  const rebuild = `  ${REBUILD_ON_SOURCE_CHANGE} = true    # keeps the ${guest}, and renews only the disks that came from the source`;
  for (const { path, after, renews } of edited) {
    const remedy = [...lines, ...(renews ? [rebuild] : [])].join("\n");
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
