package httpserver

import (
	"encoding/json"
	"net/http"
)

// JSON writes a whole response.
func JSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // If the client has gone, nobody is left to tell.
}

// Error writes a response with a code and a message.
func Error(w http.ResponseWriter, status int, message string) {
	JSON(w, status, map[string]any{"code": status, "message": message})
}
