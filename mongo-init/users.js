// Run by the MongoDB image, as root, the first time that it starts on an empty volume.
const archive = db.getSiblingDB("tweet_archive");

for (const name of ["MONGO_WRITER_PASSWORD", "MONGO_ANALYST_PASSWORD"]) {
  if (!process.env[name]) throw new Error(`${name} is not set, so no user was made.`);
}

// readWrite lacks collMod, which brings the view of a changed query up to date.
archive.createRole({
  role: "archiveWriter",
  roles: ["readWrite"],
  privileges: [{ resource: { db: archive.getName(), collection: "" }, actions: ["collMod"] }],
});
archive.createUser({ user: "writer", pwd: process.env.MONGO_WRITER_PASSWORD, roles: ["archiveWriter"] });
archive.createUser({ user: "analyst", pwd: process.env.MONGO_ANALYST_PASSWORD, roles: ["read"] });
