# Stands in for the site profile where no process may be started. R would run a shell when it starts and when it ends.
local({
  # Loading utils runs uname, if it can find it.
  real <- Sys.which
  unlockBinding("Sys.which", baseenv())
  assign("Sys.which", function(names) "", baseenv())
  loadNamespace("utils")
  assign("Sys.which", real, baseenv())
  lockBinding("Sys.which", baseenv())

  # R removes its temporary folder with rm, unless the path has a character that is special to a shell.
  reg.finalizer(baseenv(), onexit = TRUE, function(unused) {
    parent <- file.path(dirname(tempdir()), "R$")
    unlink(tempdir(), recursive = TRUE)
    dir.create(parent, showWarnings = FALSE)
    Sys.setenv(TMPDIR = parent)
    tempdir(check = TRUE)
  })

  site <- file.path(R.home("etc"), "Rprofile.site")
  if (file.exists(site)) sys.source(site, globalenv())
})
