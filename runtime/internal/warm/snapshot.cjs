// The start of a snapshot of Node. It adds nothing to what Node's own start makes.
'use strict';

// Other versions either bring a snapshot of their own, or are not known to run a program alike from one.
if (!process.version.startsWith('v18.') || process.config.variables.node_use_node_snapshot) process.exit(1);

// This variable named the snapshot. A child with other options could not load that, so none may inherit it.
require('v8').startupSnapshot.addDeserializeCallback(() => delete process.env.NODE_OPTIONS);
