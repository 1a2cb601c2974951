# The forms in which cell.R sends values, in base R alone.

to_json <- function(value) {
  if (is.list(value)) {
    return(paste0("{", paste0('"', names(value), '":', vapply(value, to_json, ""), collapse = ","), "}"))
  }
  if (!is.character(value)) {
    return(tolower(value))
  }
  text <- gsub('(["\\\\])', "\\\\\\1", enc2utf8(value), useBytes = TRUE)
  if (grepl("[\001-\037]", text, useBytes = TRUE)) {
    for (code in 1:31) text <- gsub(intToUtf8(code), sprintf("\\u%04x", code), text, fixed = TRUE, useBytes = TRUE)
  }
  paste0('"', text, '"')
}

to_base64 <- function(bytes) {
  alphabet <- charToRaw(paste(c(LETTERS, letters, 0:9, "+", "/"), collapse = ""))
  padding <- -length(bytes) %% 3
  groups <- colSums(matrix(as.integer(c(bytes, raw(padding))), nrow = 3) * c(65536, 256, 1))
  digits <- alphabet[rbind(groups %/% 262144, groups %/% 4096, groups %/% 64, groups) %% 64 + 1]
  digits[length(digits) + 1 - seq_len(padding)] <- charToRaw("=")
  rawToChar(digits)
}

to_html <- function(frame, most_rows = 60) {
  cells <- function(tag, texts) {
    escaped <- gsub(">", "&gt;", gsub("<", "&lt;", gsub("&", "&amp;", texts, fixed = TRUE), fixed = TRUE), fixed = TRUE)
    paste0("<", tag, ">", trimws(escaped), "</", tag, ">", collapse = "")
  }
  shown <- as.matrix(format(utils::head(as.data.frame(frame), most_rows)))
  row <- function(i) paste0("<tr>", cells("th", rownames(shown)[i]), cells("td", shown[i, ]), "</tr>\n")
  paste0(
    "<table>\n<thead><tr>", cells("th", c("", colnames(shown))), "</tr></thead>\n<tbody>\n",
    paste(vapply(seq_len(nrow(shown)), row, ""), collapse = ""), "</tbody>\n</table>",
    if (nrow(frame) > most_rows) sprintf("\n<p>%d of %d rows</p>", most_rows, nrow(frame))
  )
}
