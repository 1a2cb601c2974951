# Runs R cells. The protocol is described in runtime/internal/cell.

# The driver's names live apart from the cells', and find base R's before any that a cell defines.
local(envir = new.env(parent = baseenv()), {
  script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)[1])
  source(file.path(dirname(script), "forms.R"), local = TRUE)
  state <- new.env()
  state$streams <- list()

  read_request <- function() {
    channel <- file("/dev/fd/3", "rb", raw = TRUE)
    on.exit(close(channel))
    fields <- character()
    repeat {
      field <- piece <- readBin(channel, "character")
      if (!length(field)) quit(save = "no")
      if (!nzchar(field)) break
      # readBin stops after so many bytes, with a warning.
      while (nchar(piece, "bytes") == 10000) field <- paste0(field, piece <- readBin(channel, "character"))
      fields <- c(fields, field)
    }
    names <- sub("=.*", "", fields)
    split(sub("^[^=]*=", "", fields), factor(names, unique(names)))
  }

  reply <- function(...) {
    suspendInterrupts({
      channel <- file("/dev/fd/4", "wb", raw = TRUE)
      writeLines(to_json(list(...)), channel, useBytes = TRUE)
      close(channel)
    })
  }

  # R has no dup2, but open takes the lowest number that is free.
  attach_streams <- function(request) {
    if (length(state$streams)) lapply(state$streams, close) else parallel:::closeFD(0:2)
    paths <- c(stdin = request$stdin, stdout = request$stdout, stderr = request$stderr, shown = request$shown)
    state$streams <- Map(file, paths, c("rb", "wb", "wb", "rb")[seq_along(paths)], raw = TRUE)
  }

  send_display <- function(...) {
    flush(stdout())
    reply(display = list(...))
    if (!is.null(state$streams$shown)) readBin(state$streams$shown, "raw")
  }

  close_all_connections <- function() {
    while (sink.number() > 0) sink()
    sink(type = "message")
    for (number in setdiff(getAllConnections(), c(0:2, unlist(state$streams)))) close(getConnection(number))
  }

  open_plot_device <- function(...) {
    state$plots <- c(state$plots, tempfile("plot"))
    grDevices::png(paste0(state$plots[length(state$plots)], "-%05d.png"), width = 700, height = 500, res = 100)
    state$devices <- c(state$devices, grDevices::dev.cur())
  }

  send_plots <- function() {
    for (device in intersect(state$devices, grDevices::dev.list())) grDevices::dev.off(device)
    files <- if (length(state$plots)) Sys.glob(paste0(state$plots, "-*.png"))
    state$plots <- state$devices <- NULL
    for (path in files) {
      send_display(text = "<plot>", png = to_base64(readBin(path, "raw", file.size(path))))
      unlink(path)
    }
  }

  # Methods that cells define are found from the global environment only.
  print_value <- function(value) {
    eval(if (isS4(value)) quote(methods::show(x)) else quote(base::print(x)), list(x = value), globalenv())
  }

  display <- function(value, is_main_result = FALSE) {
    text <- paste(utils::capture.output(invisible(print_value(value))), collapse = "\n")
    html <- if (is.data.frame(value)) to_html(value) else ""
    if (nzchar(text)) send_display(text = text, html = html, is_main_result = is_main_result)
    invisible()
  }

  # As at R's prompt each visible value is printed, but the last is the result.
  run_code <- function(path) {
    lines <- readLines(path, encoding = "UTF-8", warn = FALSE)
    expressions <- parse(text = lines, srcfile = srcfilecopy("<cell>", lines))
    for (i in seq_along(expressions)) {
      state$depth <- sys.nframe() + 3
      outcome <- withVisible(eval(expressions[[i]], globalenv()))
      if (outcome$visible) if (i < length(expressions)) print_value(outcome$value) else display(outcome$value, TRUE)
    }
  }

  run_cell <- function(request) {
    for (entry in request$env) {
      name <- sub("=.*", "", entry)
      before <- Sys.getenv(name, NA, names = TRUE)
      undo <- if (is.na(before)) call("Sys.unsetenv", name) else as.call(c(Sys.setenv, as.list(before)))
      do.call(on.exit, list(undo, add = TRUE))
      do.call(Sys.setenv, `names<-`(list(sub("^[^=]*=", "", entry)), name))
    }
    if (length(request$workdir)) {
      folder <- setwd(request$workdir)
      on.exit(setwd(folder), add = TRUE)
    }
    on.exit(send_plots(), add = TRUE)
    state$args <- as.character(request$arg)
    run_code(request$code)
  }

  is_cell_call <- function(call) !is.null(call) && !identical(call, quote(eval(expressions[[i]], globalenv())))

  show_warning <- function(condition) {
    if (getOption("warn") %in% 0:1) {
      place <- if (is_cell_call(conditionCall(condition))) paste0(" in ", deparse(conditionCall(condition))[1])
      cat("Warning", place, ": ", conditionMessage(condition), "\n", sep = "", file = stderr())
      tryInvokeRestart("muffleWarning")
    }
  }

  remember_calls <- function(condition) {
    calls <- sys.calls()
    state$calls <- calls[seq_along(calls) > state$depth & seq_along(calls) < length(calls)]
  }

  report <- function(condition) {
    value <- if (inherits(condition, "interrupt")) "the cell was interrupted" else conditionMessage(condition)
    calls <- vapply(utils::tail(state$calls, 50), function(call) deparse(call, nlines = 1), "")
    calls <- calls[!startsWith(calls, ".handleSimpleError(")]
    traceback <- paste(c(paste("Error:", value), if (length(calls)) paste("  in", rev(calls))), collapse = "\n")
    reply(exception = list(name = class(condition)[1], value = paste(value, collapse = "\n"), traceback = traceback))
    1L
  }

  serve <- function(request) {
    attach_streams(request)
    state$calls <- NULL
    state$depth <- Inf
    # An interrupt that came too late for the last cell is not for this one.
    tryCatch(allowInterrupts(Sys.sleep(0)), interrupt = identity)
    reply(started = as.integer(request$id))
    exit_code <- tryCatch(
      {
        withCallingHandlers(allowInterrupts(run_cell(request)), warning = show_warning, error = remember_calls)
        0L
      },
      error = report,
      interrupt = report
    )
    reply(done = as.integer(request$id), exit_code = exit_code)
  }

  options(device = open_plot_device)
  attach(name = "hutch", warn.conflicts = FALSE, list(
    display = display,
    closeAllConnections = close_all_connections,
    commandArgs = function(trailingOnly = FALSE) c(if (!trailingOnly) c("R", "--args"), state$args) # nolint
  ))
  suspendInterrupts(repeat serve(suppressWarnings(read_request())))
})
