# Stands in for the site profile where no process may be started. R would run a shell as it starts.
local({
  # Loading utils runs uname, if it can find it.
  real <- Sys.which
  unlockBinding("Sys.which", baseenv())
  assign("Sys.which", function(names) "", baseenv())
  loadNamespace("utils")
  assign("Sys.which", real, baseenv())
  lockBinding("Sys.which", baseenv())

  site <- file.path(R.home("etc"), "Rprofile.site")
  if (file.exists(site)) sys.source(site, globalenv())
})
