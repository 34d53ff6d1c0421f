import type { Area } from "../../core/route.ts";
import { aclRoutes } from "./acl.ts";
import { loginRoutes } from "./login.ts";
import { realmSync } from "./realm-sync.ts";
import { realmRoutes } from "./realms.ts";
import { roleRoutes } from "./roles.ts";
import { tfaRoutes } from "./tfa.ts";
import { tokenRoutes } from "./tokens.ts";
import { groupRoutes, userRoutes } from "./users.ts";

export const accessArea: Area = {
  routes: [
    loginRoutes,
    userRoutes,
    groupRoutes,
    tokenRoutes,
    roleRoutes,
    aclRoutes,
    realmRoutes,
    realmSync,
    tfaRoutes,
  ].flat(),
};
