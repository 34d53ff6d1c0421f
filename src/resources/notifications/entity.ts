/** What targets and matchers have in common. */

import type { Connection } from "../../objects/connection.ts";
import { idOutput, type Row, type Write } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { type Api, apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { flag, text } from "../../schema/attributes.ts";
import { invertedFlagCodec, trimmedCodec } from "../../schema/codecs.ts";
import type { Operation } from "../../schema/resource.ts";
import { textsAt } from "../../schema/values.ts";

export const NOTIFICATIONS_SINCE = "8.1";
export const MATCHERS = "/cluster/notifications/matchers";

export const oneLine = { codec: trimmedCodec, check: matching(/^\s*[^\r\n]*\s*$/, "a single line") };

export const checkUrl = (url: string): string | undefined =>
  /^\s*https?:\/\/\S[^\r\n]*\s*$/.test(url) ? undefined : 'It must be a URL that begins with "https://" or "http://".';

export const commonAttributes = {
  id: idOutput,
  name: text("Its name, which no other target or matcher may have.", {
    required: true,
    replace: true,
    check: matching(/^[a-z][\w-]{1,31}$/i, "a letter and then 1 to 31 letters, digits, hyphens or underscores"),
    names: "target",
  }),
  comment: text("A note shown beside it.", oneLine),
  enabled: flag("Whether it is in use.", { api: "disable", default: true, codec: invertedFlagCodec }),
};

export const targetAttributes = {
  ...commonAttributes,
  name: {
    ...commonAttributes.name,
    description: `${commonAttributes.name.description} Every matcher that sends to it follows a change.`,
    replace: false,
  },
};

export function entityAt(collection: string) {
  return {
    collection,
    path: `${collection}/{name}`,
    id: "{name}",
    since: NOTIFICATIONS_SINCE,
    unset: "delete-each",
    adopt: { leaveOut: ({ origin }: Row) => origin === "builtin" },
  } as const;
}

/** The matchers that stand in the way of deleting a target. A built-in one is only reset, so it has none. */
async function routesTo(api: Api, collection: string, name: string): Promise<Row[]> {
  const matchers = (await unless(api.get<Row[]>(MATCHERS), "forbidden")) ?? [];
  const routes = matchers.filter((matcher) => textsAt(matcher, "target")?.includes(name));
  const target = routes.length > 0 && (await unless(api.get<Row>(collection + apiPath`/${name}`), "absent"));
  return target && !String(target.origin).endsWith("builtin") ? routes : [];
}

async function warnOfRoutes(collection: string, name: string, op: Operation<Connection | undefined>): Promise<void> {
  const routes = op.provider ? await routesTo(op.provider.client.api(op), collection, name) : [];
  if (routes.length === 0) return;
  op.warn(
    `Destroying the target ${name} takes it out of its matchers`,
    `These send to it now: ${routes.map((matcher) => matcher.name).join(", ")}. Make sure that they have another target.`,
  );
}

/**
 * The server refuses to delete a target that a matcher names, and the engines destroy a resource before they update
 * what referred to it. So the target leaves its matchers first, and a `successor` takes its place in them.
 */
async function leaveMatchers(api: Api, collection: string, name: string, successor?: string): Promise<void> {
  for (const matcher of await routesTo(api, collection, name)) {
    const renamed = textsAt(matcher, "target")?.flatMap((each) => (each === name ? (successor ?? []) : each));
    const target = [...new Set(renamed)];
    const params = target.length > 0 ? { target } : { delete: ["target"] };
    await unless(
      api.write("PUT", MATCHERS + apiPath`/${String(matcher.name)}`, params, { idempotent: true }),
      "absent",
    );
  }
}

type Named = { readonly name: string };

export function targetOf(type: string) {
  const collection = `/cluster/notifications/endpoints/${type}`;
  return {
    ...entityAt(collection),
    identity: ["name"],
    // The server cannot rename one, so the new one is made, and then takes over.
    home: ({ name }: Named) => name,
    planDelete: ({ name }: Named, op: Operation<Connection | undefined>) => warnOfRoutes(collection, name, op),
    async around(perform: () => Promise<boolean>, { kind, api, state, successor }: Write<Named>): Promise<void> {
      if (kind === "delete")
        await api.queue(MATCHERS, () => leaveMatchers(api, collection, state.name, successor?.name));
      await perform();
    },
  };
}
