import type { Family } from "../../objects/connection.ts";
import { shortName } from "../../objects/names.ts";

export const notifications: Family = {
  resources: {
    ...shortName("notification_target_sendmail", async () => (await import("./targets.ts")).sendmail),
    ...shortName("notification_target_smtp", async () => (await import("./targets.ts")).smtp),
    ...shortName("notification_target_gotify", async () => (await import("./targets.ts")).gotify),
    ...shortName("notification_target_webhook", async () => (await import("./webhook.ts")).webhook),
    ...shortName("notification_matcher", async () => (await import("./matcher.ts")).matcher),
  },
  dataSources: {
    ...shortName("notification_targets", async () => (await import("./targets.ts")).targetsDataSource),
  },
};
