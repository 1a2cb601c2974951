package fields

import "reflect"

// Size returns about how many bytes the strings, lists and maps in value hold.
func Size(value any) int { return sizeBehind(reflect.ValueOf(value)) }

func sizeBehind(v reflect.Value) (size int) {
	switch v.Kind() {
	case reflect.String:
		size = v.Len()
	case reflect.Pointer, reflect.Interface:
		size = sizeBehind(v.Elem())
	case reflect.Struct:
		for _, field := range v.Fields() {
			size += sizeBehind(field)
		}
	case reflect.Slice:
		item := v.Type().Elem()
		size = v.Len() * int(item.Size())
		for i := 0; i < v.Len() && item.Kind() != reflect.Uint8; i++ {
			size += sizeBehind(v.Index(i))
		}
	case reflect.Map:
		size = v.Len() * int(v.Type().Key().Size()+v.Type().Elem().Size())
		for key, item := range v.Seq2() {
			size += sizeBehind(key) + sizeBehind(item)
		}
	default: // The others are small.
	}
	return size
}
