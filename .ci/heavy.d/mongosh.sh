# mongosh, from npm.
npm install --silent --ignore-scripts --no-package-lock --prefix "$CI_TOOLS/mongosh" mongosh@2
export PATH="$CI_TOOLS/mongosh/node_modules/.bin:$PATH"
